/* SPDX-License-Identifier: MIT */
/* A queue of units that one thread is to fill with zeros ahead of the program. */
#ifndef FALLOW_UFFD_FILL_H
#define FALLOW_UFFD_FILL_H

#include "uffd/handler.h"
#include "uffd/load.h"
#include "uffd/mailbox.h"
#include "uffd/mover.h"

#define FILLS_MAX 64

struct fill {
	struct span units;
	const struct target *target;
	uint64_t requested_at;
	size_t done;
	bool attached;
};

struct fills {
	struct handler *handler;
	const struct mover *mover;
	struct load load;
	struct stage stage;
	size_t count;
	struct fill queue[FILLS_MAX];
};

/* On the thread that will work it, which serves the node of @target. */
void fill_init(struct fills *fills, struct handler *handler, const struct mover *mover,
	       const struct target *target);
void fill_finish(struct fills *fills);

/* Leaves the units to the kernel's faults if there is no core or queue space to spare. */
void fill_add(struct fills *fills, const struct request *request);
void fill_forget(struct fills *fills, struct span span);

/* Fills one unit. Returns false if there was none. */
bool fill_step(struct fills *fills);

bool fill_is_cancelled(const char *unit, uint64_t requested_at);

#endif
