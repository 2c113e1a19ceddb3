/* SPDX-License-Identifier: MIT */
/* The names of the spaces. */
#include "base/space.h"

#include <stddef.h>

const char *fallow_space_name(enum fallow_space space)
{
	static const char names[SPACE_COUNT][12] = {
		[FALLOW_SPACE_YOUNG] = "young",
		[FALLOW_SPACE_OLD] = "old",
		[FALLOW_SPACE_NON_MOVABLE] = "non-movable",
		[FALLOW_SPACE_HUGE] = "huge",
		[FALLOW_SPACE_READ_ONLY] = "read-only",
		[FALLOW_SPACE_SNAPSHOT] = "snapshot",
		[FALLOW_SPACE_SHARED] = "shared",
		[FALLOW_SPACE_CODE] = "code",
		[FALLOW_SPACE_MALLOC] = "malloc",
	};

	return (unsigned int)space < SPACE_COUNT ? names[space] : NULL;
}
