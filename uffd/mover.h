/* SPDX-License-Identifier: MIT */
/*
 * Moves zeroed pages into a range on which no fault ever waits. A move's destination must be registered,
 * but any mode will do. Write protection that is never turned on leaves every fault to the kernel, and
 * so needs neither a handler nor any privilege.
 */
#ifndef FALLOW_UFFD_MOVER_H
#define FALLOW_UFFD_MOVER_H

#include "uffd/stage.h"

/* All zeros is a closed one. Any of the pager's threads may use it. */
struct mover {
	struct uffd uffd;
	bool is_open;
	bool huge_pages;
};

int mover_open(struct mover *mover, bool huge_pages);
void mover_close(struct mover *mover);

/* Supplies a unit of zeros. Returns 0 or a negative errno: -EBUSY if another userfaultfd has the unit. */
int mover_supply(const struct mover *mover, struct stage *stage, const struct attachment *unit);

#endif
