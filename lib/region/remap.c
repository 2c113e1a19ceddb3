/* SPDX-License-Identifier: MIT */
/*
 * Remaps a unit at a time, since a longer range is often several mappings and a unit seldom is. A
 * unit that cannot be remapped is copied.
 */
#include "region/remap.h"

#include <errno.h>

#include "base/counters.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "region/sparse.h"
#include "region/unit.h"
#include "uffd/owners.h"

/* The kernel clears the destination before it finds out whether it can move anything there. */
static void remap_recover(struct span from, struct span to, int error)
{
	if (sys_is_mapped(from) && (sys_is_mapped(to) || !sys_map(&to, SYS_PLACE_OVER)))
		return;
	message_abort("mremap of %p failed half way and cannot be undone: %s", (void *)from.start,
		      message_error(error));
}

static bool remap_unit(struct span from, char *to)
{
	int error;

	if (seccomp_is_expected() || !owners_try_lock_mappings())
		return false;
	error = sys_is_one_mapping(from) ? sys_move(from, to) : -EFAULT;
	owners_unlock_mappings();
	if (error)
		remap_recover(from, (struct span){ to, from.size }, error);
	else
		counter_add(COUNTER_REMAPPED_BYTES, from.size);
	return !error;
}

/* The whole units of @from that have a page of Fallow's after them, for sys_is_one_mapping(). */
static struct span remap_candidates(struct span from)
{
	const char *const end = span_end(from);
	const bool has_page_after = reservation_of(end) && unit_is_mapped(end);

	return span_inside(span_between(from.start, has_page_after ? end : end - 1),
			   geometry_unit());
}

struct span remap_contents(struct span from, char *to)
{
	const size_t unit = geometry_unit();
	struct span units = remap_candidates(from);
	struct span moved = { units.start, 0 };
	size_t head = (size_t)(units.start - from.start);

	ASSERT((uintptr_t)to % unit == (uintptr_t)from.start % unit);
	for (; moved.size < units.size; moved.size += unit) {
		const struct span source = { span_end(moved), unit };
		char *const destination = to + head + moved.size;

		if (remap_unit(source, destination))
			continue;
		sparse_copy(destination, source);
		if (sys_unmap(source))
			break;
	}
	sparse_copy(to, (struct span){ from.start, head });
	sparse_copy(to + head + moved.size,
		    (struct span){ from.start + head + moved.size, from.size - head - moved.size });
	return moved;
}

/* Makes @from as writable and inheritable as a copy would be, if it is private and anonymous. */
static bool remap_make_plain(struct span from)
{
	/* The kernel accepts MADV_WIPEONFORK only for private anonymous memory. */
	return !seccomp_has_tightened() && !sys_advise(from, MADV_WIPEONFORK) &&
	       !sys_advise(from, MADV_KEEPONFORK) && !sys_advise(from, MADV_DOFORK) &&
	       !sys_protect(from, PROT_READ | PROT_WRITE);
}

struct span remap_suspect_contents(struct span from, char *to)
{
	if (remap_make_plain(from))
		return remap_contents(from, to);
	sparse_copy(to, from);
	return (struct span){ from.start, 0 };
}
