/* SPDX-License-Identifier: MIT */
/* Staging buffers, and the choice between moving their pages and copying them. */
#include "uffd/staging.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "uffd/residency.h"
#include "uffd/retry.h"

int staging_open(struct staging *staging, const struct target *target, bool huge)
{
	struct span mapping = { .size = 3 * geometry_unit() };
	int error = sys_map(&mapping, SYS_PLACE_ANYWHERE);

	if (error)
		return error;
	/* A moved page stays on its node, whatever its destination is bound to. */
	target_bind(target, mapping);
	staging->target = target;
	/* A page that a fork has shared cannot be moved. */
	sys_advise(mapping, MADV_DONTFORK);
	sys_advise(mapping, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	staging->mapping = mapping;
	staging->unit = address_up(mapping.start, geometry_unit());
	return 0;
}

void staging_close(struct staging *staging)
{
	if (staging->unit)
		dispose(staging->mapping);
	*staging = (struct staging){ 0 };
}

/*
 * Has the kernel zero a huge page on this thread's time. A store faults under the mapping's own
 * lock, where MADV_POPULATE_WRITE would hold up the host's mmap() calls meanwhile.
 */
static bool staging_take_huge_page(const struct staging *staging)
{
	struct span last = { staging->unit + geometry_unit() - geometry_page(), geometry_page() };
	struct residency residency;

	*(volatile char *)staging->unit = 0;
	return residency_read(last, &residency) || residency.written;
}

/* The kernel can supply zeros as well, so only other bytes are worth trying again. */
static int staging_copy(const struct uffd *uffd, struct span to, char *from, bool retries)
{
	for (unsigned int failures = 0; to.size;) {
		size_t done;
		const int error = uffd_copy(uffd, to, from, &done);

		counter_add(COUNTER_PAGER_COPIED_BYTES, done);
		if (!error || error == -EEXIST)
			failures = 0;
		else if (!retries || !retry_again(&failures, error, RETRY_BRIEF))
			return error;
		/* A page that is there already stays. */
		done += error == -EEXIST ? geometry_page() : 0;
		to = span_between(to.start + done, span_end(to));
		from += done;
	}
	return 0;
}

int staging_prepare(struct staging *staging, const struct target *target, bool move)
{
	int error;

	if (move && staging->target != target)
		staging_close(staging);
	error = staging->unit ? 0 : staging_open(staging, target, move);
	if (error)
		return error;
	staging->will_move = move;
	staging->has_huge_page =
		move && (staging->has_huge_page || staging_take_huge_page(staging));
	return 0;
}

/*
 * The host may have mapped a file over @to, whose pages a copy would hide. A move refuses any but
 * anonymous memory, even when it has nothing to move, as from the unit after the buffer.
 */
static bool staging_may_copy_zeros(const struct staging *staging, const struct uffd *uffd,
				   struct span to)
{
	size_t moved;

	return !uffd->can_move ||
	       uffd_move(uffd, to, staging->unit + geometry_unit(), &moved) != -EINVAL;
}

int staging_deliver(struct staging *staging, const struct uffd *uffd, struct span to,
		    enum staging_content content)
{
	const bool is_data = content == STAGING_DATA;
	struct span rest;
	size_t moved = 0;
	int error;

	ASSERT(staging->unit && to.size <= geometry_unit());
	ASSERT(!staging->will_move || (uffd->can_move && to.size == geometry_unit()));
	if (staging->has_huge_page) {
		error = uffd_move(uffd, to, staging->unit, &moved);
		counter_add(COUNTER_PAGER_MOVED_BYTES, moved);
		/* If the unit had its page already, the zeros are kept for the next. */
		staging->has_huge_page = error == -EEXIST && !moved && !is_data;
		if (!error || staging->has_huge_page)
			return 0;
	}
	rest = span_between(to.start + moved, span_end(to));
	error = is_data || staging_may_copy_zeros(staging, uffd, rest) ?
			staging_copy(uffd, rest, staging->unit + moved, is_data) :
			-EINVAL;
	/* Small pages leave a page table behind, which would shut huge ones out for good. */
	if (staging->will_move)
		staging_close(staging);
	else if (is_data)
		memset(staging->unit, 0, to.size);
	return error;
}

void staging_check(const struct staging *staging)
{
	REQUIRE(!staging->unit == !staging->mapping.size);
	REQUIRE(!staging->unit ||
		span_contains(staging->mapping, staging->unit + 2 * geometry_unit() - 1));
	REQUIRE(!staging->has_huge_page || (staging->unit && staging->will_move));
}
