/* SPDX-License-Identifier: MIT */
/* Arrays that grow. A lack of memory ends the command. */
#ifndef FALLOWCTL_CLI_ARRAY_H
#define FALLOWCTL_CLI_ARRAY_H

#include <stdlib.h>

#include "tools/fallowctl/cli/command.h"

static inline void *array_resize(void *array, size_t count, size_t size)
{
	return command_require_memory(reallocarray(array, count ? count : 1, size));
}

/* Counts one more element and returns its address. The array doubles when @count is a power of two. */
#define ARRAY_APPEND(array, count)                                                                 \
	((array) = (count) & ((count)-1) ? (array) :                                               \
					   array_resize(array, 2 * (count) + 1, sizeof(*(array))), \
	 &(array)[(count)++])

#endif
