/* SPDX-License-Identifier: MIT */
/* A queue of units that one thread is to fill with zeros ahead of the program. */
#ifndef FALLOW_UFFD_FILL_H
#define FALLOW_UFFD_FILL_H

#include "uffd/load.h"
#include "uffd/mailbox.h"
#include "uffd/zeros.h"

#define FILLS_MAX 64

struct fill {
	struct span units;
	const struct target *target;
	uint64_t requested_at;
	size_t done;
	struct owned_range *attached; /* to @zeros, or NULL */
};

struct fill_queue {
	struct zeros zeros; /* started only in faults mode */
	struct load load;
	struct staging staging;
	size_t count;
	struct fill fills[FILLS_MAX];
};

/* On the thread that will work it, which serves the node of @target. */
void fill_init(struct fill_queue *queue, const struct target *target);
void fill_finish(struct fill_queue *queue);

/* Leaves the units to the kernel's faults if there is no core or queue space to spare. */
void fill_add(struct fill_queue *queue, const struct request *request);
void fill_forget(struct fill_queue *queue, struct span span);

/* Fills one unit. Returns false if there was none. */
bool fill_step(struct fill_queue *queue);

/* For any thread: cancels, in every queue, the fills of @span that were requested before now. */
void fill_cancel(struct span span);
bool fill_is_cancelled(const char *unit, uint64_t requested_at);

void fill_check(const struct fill_queue *queue);

#endif
