/* SPDX-License-Identifier: MIT */
/*
 * The userfaultfd of uffd mode, which moves pages into ranges on which no fault ever waits. A move's
 * destination must be registered, but any mode will do. Write protection that is never turned on
 * leaves every fault to the kernel, and so needs neither a fault service nor any privilege.
 */
#ifndef FALLOW_UFFD_MOVER_H
#define FALLOW_UFFD_MOVER_H

#include "uffd/staging.h"

#define RECYCLING_SOURCES_MAX 32

/* Used pages that are to be moved to new addresses. */
struct recycling {
	struct span to;				 /* has no pages */
	struct span from[RECYCLING_SOURCES_MAX]; /* as many bytes in all */
	size_t count;

	size_t moved; /* the outcome: this many bytes from the start of both */
};

int mover_open(bool huge_pages);
void mover_close(void);
void mover_reset_in_child(void);

/*
 * For any of the pager's threads. Returns 0 or a negative errno: -EBADF if the mover is closed, and
 * -EBUSY if another userfaultfd has @unit.
 */
int mover_supply_zeros(struct staging *staging, struct span unit, const struct target *target);

/*
 * A thread of the host's has no userfaultfd, so it offers @recycling, has the pager call
 * mover_recycle(), and awaits that. The offer is withdrawn if the pager is slow to begin, or is not
 * *@is_listening. Only one thread at a time may offer.
 */
void mover_offer(struct recycling *recycling);
void mover_recycle(void);
void mover_await(const _Atomic bool *is_listening);

/* Whether a recycling has just failed. */
bool mover_is_backing_off(void);

/* For the thread that opened the mover, while no offer can be made or withdrawn. */
void mover_check(void);

#endif
