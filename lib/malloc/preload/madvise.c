// SPDX-License-Identifier: MIT
/* madvise(), so that cold pages can tell the host's advice from their own. */
#include <errno.h>
#include <sys/mman.h>

#include "malloc/preload/export.h"
#include "region/loan.h"

EXPORT int madvise(void *start, size_t size, int advice)
{
	const long result = fallow_cold_madvise(start, size, advice);

	if (result >= 0)
		return (int)result;
	errno = (int)-result;
	return -1;
}
