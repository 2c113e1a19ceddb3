// SPDX-License-Identifier: MIT
/* Hands one recycling at a time to the pager, and waits for it. */
#include "uffd/recycler.h"

#include "base/counters.h"
#include "base/geometry.h"
#include "base/sys.h"
#include "uffd/claim.h"
#include "uffd/worker.h"

/* For each unit: about what the kernel takes to supply a fresh one. */
#define PATIENCE (150 * MICROSECOND)

/* What stops one move, such as pages that a fork has shared, stops the next ones too. */
#define REST_AFTER_FAILURE (100 * MILLISECOND)

enum recycler_state {
	RECYCLER_IDLE,
	RECYCLER_ASKED,
	RECYCLER_MOVING,
};

static struct {
	/* Its changes hand @recycling from one thread to the other. */
	_Atomic unsigned int state;
	struct recycling *recycling;
	_Atomic uint64_t failed_at;
} recycler;

bool recycler_is_ready(void)
{
	return pager_is_at_hand() && pager_status.mode == FALLOW_PAGER_UFFD &&
	       clock_roughly_now() - recycler.failed_at >= REST_AFTER_FAILURE;
}

static bool recycler_leave_asked(enum recycler_state next)
{
	unsigned int asked = RECYCLER_ASKED;

	return atomic_compare_exchange_strong(&recycler.state, &asked, next);
}

void recycler_move(struct recycling *recycling)
{
	const uint64_t deadline = clock_now() + (recycling->count + 1) * PATIENCE;
	unsigned int state;

	recycling->moved = 0;
	recycling->is_stained = false;
	recycler.recycling = recycling;
	recycler.state = RECYCLER_ASKED;
	worker_post(&(struct request){ .kind = REQUEST_RECYCLE });
	while ((state = recycler.state) != RECYCLER_IDLE) {
		if (state == RECYCLER_ASKED && (!worker_is_listening() || clock_now() >= deadline))
			recycler_leave_asked(RECYCLER_IDLE);
		else
			sys_futex_wait(&recycler.state, state,
				       state == RECYCLER_ASKED ? deadline : NEVER);
	}
}

static int recycler_move_units(const struct uffd *uffd, struct recycling *recycling)
{
	for (; recycling->moved < recycling->count; recycling->moved++) {
		const struct span to = { recycling->to + recycling->moved * geometry_unit(),
					 geometry_unit() };
		size_t done;
		const int error =
			uffd_move_with_holes(uffd, to, recycling->from[recycling->moved], &done);

		if (error)
			return error;
	}
	return 0;
}

static int recycler_run(const struct mover *mover, struct recycling *recycling)
{
	const struct span to = { recycling->to, recycling->count * geometry_unit() };
	int error = mover->is_open ? claim_make(to) : -EBADF;

	if (error)
		return error;
	error = uffd_register_for_moving(&mover->uffd, to);
	if (!error) {
		error = recycler_move_units(&mover->uffd, recycling);
		recycling->is_stained = error;
		uffd_unregister(&mover->uffd, to);
	}
	claim_drop(to);
	return error;
}

void recycler_serve(const struct mover *mover)
{
	if (!recycler_leave_asked(RECYCLER_MOVING))
		return;
	if (recycler_run(mover, recycler.recycling))
		recycler.failed_at = clock_roughly_now();
	counter_add(COUNTER_RECYCLED_BYTES, recycler.recycling->moved * geometry_unit());
	recycler.state = RECYCLER_IDLE;
	sys_futex_wake(&recycler.state);
}

void recycler_reset_in_child(void)
{
	if (recycler.state != RECYCLER_IDLE)
		recycler.state = RECYCLER_IDLE;
}
