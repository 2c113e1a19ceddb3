/* SPDX-License-Identifier: MIT */
/* Which memory may go cold: malloc's, the collected heaps', and under the preload the host's own mappings. */
#ifndef FALLOW_COLD_SCOPE_H
#define FALLOW_COLD_SCOPE_H

#include "cold/pageset.h"

/* Whether malloc's preload stands between the host and the C library. Much is safe only then. */
extern bool scope_is_preloaded;

/* As the library is loaded: what is mapped by then stays, since the loader and the C library keep their state there. */
void scope_init(void);

/* For the cold service's thread, whose fds go when it does. Returns 0 or a negative errno. */
int scope_open(void);
void scope_close(void);
void scope_reset_in_child(void);

/* Lists the host's mappings anew. Any of them may have changed by the time that it is probed. */
void scope_begin_round(void);

/* The first unit from @unit on that may have pages to take, or NULL. */
char *scope_next_unit(char *unit);

struct scope_unit {
	struct pagesets area;  /* that may be registered */
	struct pagesets pages; /* of those, what may be taken */
};

/*
 * Returns false if the pool's lock is held. Units must come in rising order, since *@cursor carries a long region
 * from one to the next.
 */
bool scope_survey(char *unit, char **cursor, struct scope_unit *found);

/* Takes out of @area what has become Fallow's own. */
void scope_exclude_own(struct pagesets *area, char *unit);

#endif
