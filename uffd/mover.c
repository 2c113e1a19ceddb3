// SPDX-License-Identifier: MIT
/* A unit is registered only once its page is ready, and only for the moment of the move. */
#include "uffd/mover.h"

#include "base/kernel/sys.h"
#include "uffd/claim.h"

int mover_open(struct mover *mover, bool huge_pages)
{
	const int error = uffd_open_for_moving(&mover->uffd);

	mover->is_open = !error;
	mover->huge_pages = huge_pages;
	return error;
}

void mover_close(struct mover *mover)
{
	if (mover->is_open)
		sys_close(mover->uffd.descriptor);
	mover->is_open = false;
}

int mover_supply(const struct mover *mover, struct stage *stage, const struct attachment *unit)
{
	int error = stage_load(stage, &mover->uffd, unit, mover->huge_pages);

	if (error || (error = claim_make(unit->span)))
		return error;
	error = uffd_register_for_moving(&mover->uffd, unit->span);
	if (!error) {
		error = stage_deliver(stage, &mover->uffd, unit);
		/* Should this fail, the program notices nothing, and closing the descriptor does as well. */
		uffd_unregister(&mover->uffd, unit->span);
	}
	claim_drop(unit->span);
	return error;
}
