/* SPDX-License-Identifier: MIT */
/* A staging area. Between calls it holds only zeros, resident or not. */
#include "uffd/stage.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/retry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "uffd/residency.h"

int stage_open(struct stage *stage, const struct target *target, bool huge)
{
	struct span mapping = { .size = 3 * geometry_unit() };
	int error = sys_map(&mapping, SYS_PLACE_ANYWHERE);

	if (error)
		return error;
	/* A moved page stays on its node, whatever its destination is bound to. */
	target_bind(target, mapping);
	stage->target = target;
	/* A page that a fork has shared cannot be moved. */
	sys_advise(mapping, MADV_DONTFORK);
	sys_advise(mapping, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	stage->mapping = mapping;
	stage->unit = address_up(mapping.start, geometry_unit());
	return 0;
}

void stage_close(struct stage *stage)
{
	if (stage->unit)
		dispose(stage->mapping);
	*stage = (struct stage){ 0 };
}

/*
 * Has the kernel zero a huge page on this thread's time. A store faults under the mapping's own
 * lock, where MADV_POPULATE_WRITE would hold up the host's mmap() calls meanwhile.
 */
static bool stage_take_huge_page(const struct stage *stage)
{
	struct span last = { stage->unit + geometry_unit() - geometry_page(), geometry_page() };
	struct residency residency;

	*(volatile char *)stage->unit = 0;
	return residency_read(last, &residency) || residency.written;
}

/* The kernel can supply zeros as well, so only other bytes are worth trying again. */
static int stage_copy(const struct uffd *uffd, struct span to, char *from, bool insists)
{
	for (unsigned int failures = 0; to.size;) {
		size_t done;
		const int error = uffd_copy(uffd, to, from, &done);

		counter_add(COUNTER_PAGER_COPIED_BYTES, done);
		failures = error && error != -EEXIST ? failures + 1 : 0;
		if (failures && !(insists && retry_after(failures)))
			return error;
		/* A page that is there already stays. */
		done += error == -EEXIST ? geometry_page() : 0;
		to = span_between(to.start + done, span_end(to));
		from += done;
	}
	return 0;
}

int stage_load(struct stage *stage, const struct uffd *uffd, const struct attachment *attached,
	       bool huge)
{
	const struct page_source *source = attached->source;
	const bool move = huge && uffd->can_move && attached->span.size == geometry_unit();
	int error;

	if (move && stage->target != attached->target)
		stage_close(stage);
	error = stage->unit ? 0 : stage_open(stage, attached->target, move);
	if (error)
		return error;
	stage->will_move = move;
	stage->loaded = move && (stage->loaded || stage_take_huge_page(stage));
	if (source->read && (error = source->read(source, attached->span, stage->unit)))
		message_abort("cannot read the pages at %p from their source: %s",
			      (void *)attached->span.start, message_error(error));
	return 0;
}

/*
 * The host may have mapped a file over @chunk, whose pages a copy would hide. A move refuses any but
 * anonymous memory, even when it has nothing to move, as from the unit after the stage's.
 */
static bool stage_may_copy_zeros(const struct stage *stage, const struct uffd *uffd,
				 struct span chunk)
{
	size_t moved;

	return !uffd->can_move ||
	       uffd_move(uffd, chunk, stage->unit + geometry_unit(), &moved) != -EINVAL;
}

int stage_deliver(struct stage *stage, const struct uffd *uffd, const struct attachment *attached)
{
	const struct page_source *source = attached->source;
	const struct span chunk = attached->span;
	struct span rest;
	size_t moved = 0;
	int error;

	if (stage->loaded) {
		error = uffd_move(uffd, chunk, stage->unit, &moved);
		counter_add(COUNTER_PAGER_MOVED_BYTES, moved);
		/* When the unit had its page already, staged zeros serve the next. */
		stage->loaded = error == -EEXIST && !moved && !source->read;
		if (!error || stage->loaded)
			return 0;
	}
	rest = span_between(chunk.start + moved, span_end(chunk));
	error = source->read || stage_may_copy_zeros(stage, uffd, rest) ?
			stage_copy(uffd, rest, stage->unit + moved, source->read) :
			-EINVAL;
	if (source->read && !stage->will_move)
		memset(stage->unit, 0, chunk.size);
	/* Small pages leave a page table behind, which would shut huge ones out for good. */
	if (stage->will_move)
		stage_close(stage);
	return error;
}

int stage_supply(struct stage *stage, const struct uffd *uffd, const struct attachment *attached,
		 bool huge)
{
	const int error = stage_load(stage, uffd, attached, huge);

	return error ? error : stage_deliver(stage, uffd, attached);
}
