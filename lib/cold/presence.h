/* SPDX-License-Identifier: MIT */
/*
 * What the page map says of a unit. The child of a process that has changed its user cannot open its page map. There
 * every page in memory passes for the process's own, and none for a huge one.
 */
#ifndef FALLOW_COLD_PRESENCE_H
#define FALLOW_COLD_PRESENCE_H

#include "cold/pageset.h"

struct presence {
	struct pagesets missing;
	struct pagesets shared; /* with another process, or the page of zeros */
	struct pagesets own;	/* in memory, and neither shared nor tracked */
};

/* For the cold service's thread, whose fds go when it does. Returns 0 or a negative errno. */
int presence_open(void);
void presence_close(void);
bool presence_is_exact(void);

/* The first page of @span that may be in memory, or its end. */
char *presence_first_in(struct span span);

int presence_read(struct presence *presence, char *unit);

/* Only of @pages. Without the page map, that is much faster for a unit that is not all mapped. */
void presence_read_some(struct presence *presence, char *unit, const struct pagesets *pages);

/* False too if that cannot be told. */
bool presence_has_page(char *page);
bool presence_is_huge(char *page);

/* For a new child, which has no page map open. True too if it cannot open one. */
bool presence_may_be_huge(char *page);

#endif
