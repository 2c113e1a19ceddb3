// SPDX-License-Identifier: MIT
/* Hands one recycling at a time to the pager, and waits for it. */
#include "uffd/recycler.h"

#include "base/counters.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/threads/signals.h"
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
	const uint64_t deadline =
		clock_now() + (recycling->to.size / geometry_unit() + 2) * PATIENCE;
	/* A child that a handler forked meanwhile could not tell which pages had moved. */
	const struct held_signals signals = signals_hold();
	unsigned int state;

	recycling->moved = 0;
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
	signals_release(signals);
}

/* A move must lie within one mapping at each end, as a unit nearly always does. */
static int recycler_move_source(const struct uffd *uffd, struct recycling *recycling,
				struct span from)
{
	while (from.size) {
		char *const to = recycling->to.start + recycling->moved;
		const size_t room =
			geometry_unit() - size_max((uintptr_t)to % geometry_unit(),
						   (uintptr_t)from.start % geometry_unit());
		size_t done;
		const int error = uffd_move_with_holes(
			uffd, (struct span){ to, size_min(room, from.size) }, from.start, &done);

		recycling->moved += done;
		if (error)
			return error;
		from = span_between(from.start + done, span_end(from));
	}
	return 0;
}

static int recycler_run(const struct mover *mover, struct recycling *recycling)
{
	const struct span to = recycling->to;
	int error = mover->is_open ? claim_make(to) : -EBADF;

	if (error)
		return error;
	error = uffd_register_for_moving(&mover->uffd, to);
	if (!error) {
		for (size_t i = 0; !error && i < recycling->count; i++)
			error = recycler_move_source(&mover->uffd, recycling, recycling->from[i]);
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
	counter_add(COUNTER_RECYCLED_BYTES, recycler.recycling->moved);
	recycler.state = RECYCLER_IDLE;
	sys_futex_wake(&recycler.state);
}

void recycler_reset_in_child(void)
{
	if (recycler.state != RECYCLER_IDLE)
		recycler.state = RECYCLER_IDLE;
}
