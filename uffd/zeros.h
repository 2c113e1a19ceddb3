/* SPDX-License-Identifier: MIT */
/*
 * The page source of faults mode, which supplies zeros. Only the thread that owns its fill queue
 * calls these: the userfaultfd is in the supervisor's table of fds alone.
 */
#ifndef FALLOW_UFFD_ZEROS_H
#define FALLOW_UFFD_ZEROS_H

#include "base/threads/lock.h"
#include "uffd/faults.h"
#include "uffd/owners.h"
#include "uffd/staging.h"

/* All zeros is one that has not been started. */
struct zeros {
	struct fault_service faults;
	struct staging staging;
	bool moves; /* huge pages */
	_Atomic bool is_serving;
	_Atomic bool has_given_up;    /* because the kernel has stopped honouring the userfaultfd */
	_Atomic unsigned int may_end; /* a futex, for a thread that has given up */

	/* Held while the unit at @ahead is being supplied by zeros_supply_ahead(). */
	struct lock ahead_lock;
	char *_Atomic ahead;

	/* For its entries in the table of owners, their registration, and closing the userfaultfd. */
	struct lock ranges_lock;
};

int zeros_start(struct zeros *zeros, bool huge_pages);
void zeros_stop(struct zeros *zeros);

/* Registers @units, which overlap none of its other ranges. NULL if it cannot. */
struct owned_range *zeros_attach(struct zeros *zeros, struct span units,
				 const struct target *target);

/* Hands @range back to the kernel. */
void zeros_detach(struct zeros *zeros, struct owned_range *range);

/* Supplies one unit of an attached range before anything faults on it. */
int zeros_supply_ahead(struct zeros *zeros, struct staging *staging, struct span unit,
		       const struct target *target);

#endif
