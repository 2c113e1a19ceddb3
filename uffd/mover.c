// SPDX-License-Identifier: MIT
/* Moves zeroed and recycled pages. A destination is registered only for the moment of the move. */
#include "uffd/mover.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "uffd/owners.h"

/* For each unit: about what the kernel takes to supply a fresh one. */
#define PATIENCE (150 * MICROSECOND)

/* What stops one move, such as pages that a fork has shared, stops the next ones too. */
#define BACKOFF (100 * MILLISECOND)

enum mover_state {
	MOVER_IDLE,
	MOVER_OFFERED,
	MOVER_RECYCLING,
};

static struct {
	struct uffd uffd;
	bool is_open;
	bool huge_pages;
	/* Its changes hand @recycling from one thread to the other. */
	_Atomic unsigned int state;
	struct recycling *recycling;
	uint64_t deadline;
	_Atomic uint64_t failed_at;
} mover;

int mover_open(bool huge_pages)
{
	const int error = uffd_open(&mover.uffd, UFFD_FOR_MOVING);

	ASSERT(!mover.is_open);
	mover.is_open = !error;
	mover.huge_pages = huge_pages;
	return error;
}

void mover_close(void)
{
	if (mover.is_open)
		uffd_close(&mover.uffd);
	mover.is_open = false;
}

void mover_reset_in_child(void)
{
	mover.is_open = false;
	mover.state = MOVER_IDLE;
}

static int mover_register(struct span span, struct owned_range **range)
{
	int error;

	*range = owners_add(OWNER_PAGER, span, NULL);
	if (!*range)
		return -ENOSPC;
	error = uffd_register_for_moving(&mover.uffd, span);
	if (error)
		owners_remove(*range);
	return error;
}

/* Should this fail, the program notices nothing, and closing the userfaultfd does as well. */
static void mover_unregister(struct owned_range *range)
{
	uffd_unregister(&mover.uffd, owners_span(range));
	owners_remove(range);
}

int mover_supply_zeros(struct staging *staging, struct span unit, const struct target *target)
{
	struct owned_range *range;
	int error = mover.is_open ? staging_prepare(staging, target, mover.huge_pages) : -EBADF;

	if (error || (error = mover_register(unit, &range)))
		return error;
	error = staging_deliver(staging, &mover.uffd, unit, STAGING_ZEROS);
	mover_unregister(range);
	return error;
}

bool mover_is_backing_off(void)
{
	return clock_roughly_now() - mover.failed_at < BACKOFF;
}

void mover_offer(struct recycling *recycling)
{
	ASSERT(mover.state == MOVER_IDLE && recycling->count <= RECYCLING_SOURCES_MAX);
	recycling->moved = 0;
	mover.recycling = recycling;
	mover.deadline = clock_now() + (recycling->to.size / geometry_unit() + 2) * PATIENCE;
	mover.state = MOVER_OFFERED;
}

static bool mover_end_offer(enum mover_state next)
{
	unsigned int offered = MOVER_OFFERED;

	return atomic_compare_exchange_strong(&mover.state, &offered, next);
}

void mover_await(const _Atomic bool *is_listening)
{
	for (unsigned int state; (state = mover.state) != MOVER_IDLE;) {
		if (state == MOVER_OFFERED && (!*is_listening || clock_now() >= mover.deadline))
			mover_end_offer(MOVER_IDLE);
		else
			sys_futex_wait(&mover.state, state,
				       state == MOVER_OFFERED ? mover.deadline : NEVER);
	}
}

/* A move must lie within one mapping at each end, as a unit nearly always does. */
static int mover_recycle_source(struct recycling *recycling, struct span from)
{
	int error = 0;

	for (size_t done; !error && from.size;
	     from = span_between(from.start + done, span_end(from))) {
		char *const to = recycling->to.start + recycling->moved;
		const size_t room =
			geometry_unit() - size_max((uintptr_t)to % geometry_unit(),
						   (uintptr_t)from.start % geometry_unit());

		error = uffd_move_with_holes(&mover.uffd,
					     (struct span){ to, size_min(room, from.size) },
					     from.start, &done);
		recycling->moved += done;
	}
	return error;
}

void mover_recycle(void)
{
	struct owned_range *range;
	int error;

	if (!mover_end_offer(MOVER_RECYCLING))
		return;
	error = mover.is_open ? mover_register(mover.recycling->to, &range) : -EBADF;
	if (!error) {
		for (size_t i = 0; !error && i < mover.recycling->count; i++)
			error = mover_recycle_source(mover.recycling, mover.recycling->from[i]);
		mover_unregister(range);
	}
	if (error)
		mover.failed_at = clock_roughly_now();
	ASSERT(error || mover.recycling->moved == mover.recycling->to.size);
	if (FALLOW_CHECKED)
		mover_check();
	counter_add(COUNTER_RECYCLED_BYTES, mover.recycling->moved);
	mover.state = MOVER_IDLE;
	sys_futex_wake(&mover.state);
}

void mover_check(void)
{
	const struct recycling *recycling = mover.recycling;
	size_t size = 0;

	REQUIRE(!mover.is_open || (mover.uffd.fd >= 0 && mover.uffd.can_move));
	if (mover.state == MOVER_IDLE)
		return;
	for (size_t i = 0; i < recycling->count; i++) {
		REQUIRE(!span_overlaps(recycling->from[i], recycling->to));
		size += recycling->from[i].size;
	}
	REQUIRE(size == recycling->to.size && recycling->moved <= size);
}
