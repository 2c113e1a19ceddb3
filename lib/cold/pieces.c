/* SPDX-License-Identifier: MIT */
/* Grows the last piece where it is, or else moves them all. */
#include "cold/pieces.h"

#include <errno.h>

#include "base/kernel/geometry.h"
#include "base/kernel/mapping.h"
#include "base/kernel/sys.h"

static long pieces_call(struct span old, size_t size, int flags, char *place)
{
	return sys_call(SYS_mremap, old.start, old.size, size, (long)flags, place);
}

/* Moves @old to the start of @to, which the last piece grows to fill. Returns how many bytes of it have gone. */
static size_t pieces_move(struct span old, struct span to)
{
	size_t done = 0;

	while (done < old.size) {
		const struct span piece = mapping_longest_head(
			span_between(old.start + done, span_end(old)), mapping_covers);
		const size_t size = span_end(piece) == span_end(old) ? to.size - done : piece.size;

		if (pieces_call(piece, size, MREMAP_MAYMOVE | MREMAP_FIXED, to.start + done) < 0)
			break;
		done += piece.size;
	}
	return done;
}

long pieces_remap(struct span old, size_t size, int flags, char *place)
{
	const struct span to = { place, align_up(size, geometry_page()) };
	struct span last, room = to;
	long result;
	size_t done;

	if ((flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED)) || flags == MREMAP_FIXED ||
	    to.size < old.size || (uintptr_t)place % geometry_page() ||
	    (place && span_common(old, to).size) || !mapping_breaks_in(old) || !sys_is_mapped(old))
		return pieces_call(old, size, flags, place);
	if (!(flags & MREMAP_FIXED)) {
		last = mapping_longest_tail(old, mapping_covers);
		result = pieces_call(last, last.size + to.size - old.size, 0, NULL);
		if (result >= 0 || !flags)
			return result < 0 ? result : (long)old.start;
		result = sys_call(SYS_mmap, NULL, to.size, PROT_NONE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
		if (result < 0)
			return result;
		room.start = (char *)result;
	}
	done = pieces_move(old, room);
	if (done == old.size)
		return (long)room.start;
	pieces_move((struct span){ room.start, done }, (struct span){ old.start, done });
	if (!(flags & MREMAP_FIXED))
		sys_call(SYS_munmap, room.start + done, room.size - done);
	return -ENOMEM;
}
