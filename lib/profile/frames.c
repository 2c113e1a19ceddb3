/* SPDX-License-Identifier: MIT */
/* Code that keeps no frame pointer may have anything in that register, so each link is checked before it is read. */
#include "profile/frames.h"

#include <dlfcn.h>

#include "base/kernel/sys.h"
#include "base/loader/libc.h"

/* Pointer authentication signs a return address in the bits above these. */
#define ADDRESS_BITS (((uintptr_t)1 << 48) - 1)

struct frame_record {
	const struct frame_record *caller;
	uintptr_t returns_to;
};

UNCHECKED static void *frames_return_address(const struct frame_record *record)
{
	return (void *)(record->returns_to & ADDRESS_BITS);
}

/* NULL at the end. Links lead only upwards, so there is one. */
UNCHECKED static const struct frame_record *frames_next(const struct frame_record *record)
{
	const struct frame_record *next = record->caller;

	return (uintptr_t)next > (uintptr_t)record && (uintptr_t)next % sizeof(void *) == 0 &&
			       sys_is_readable((const void *)next) &&
			       sys_is_readable((const void *)&next->returns_to) ?
		       next :
		       NULL;
}

size_t frames_extend(void **addresses, size_t count, size_t capacity)
{
	const struct frame_record *record = __builtin_frame_address(0);
	struct dl_find_object object;
	size_t last = 0;

	while (last < count && !LIBC(_dl_find_object)((char *)addresses[last] - 1, &object))
		last++;
	if (last == count)
		return count;
	for (size_t depth = 0; frames_return_address(record) != addresses[last]; depth++) {
		if (depth == capacity || !(record = frames_next(record)))
			return count;
	}
	while (last + 1 < capacity && (record = frames_next(record)) &&
	       frames_return_address(record))
		addresses[++last] = frames_return_address(record);
	return last + 1;
}
