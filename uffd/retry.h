/* SPDX-License-Identifier: MIT */
/*
 * The retry policy of the threads that supply pages. Tries are counted and not timed, since the
 * process may be stopped meanwhile.
 */
#ifndef FALLOW_UFFD_RETRY_H
#define FALLOW_UFFD_RETRY_H

#include <errno.h>
#include <stdbool.h>

#include "base/kernel/clock.h"

#define RETRY_AT_ONCE 16
#define RETRY_INTERVAL (200 * MICROSECOND)

enum retry_limit {
	RETRY_BRIEF = 1000, /* about a quarter of a second */
	RETRY_LONG = 40000, /* about ten seconds */
};

/*
 * Counts a try that failed with @result, and says whether to make another. If so, it has made any pause
 * that is due. A shortage of memory is waited out however long it lasts, as a kernel fault would.
 */
static inline bool retry_again(unsigned int *failures, int result, enum retry_limit limit)
{
	*failures += result != -ENOMEM || *failures <= RETRY_AT_ONCE;
	if (*failures > RETRY_AT_ONCE && *failures <= limit)
		clock_sleep(RETRY_INTERVAL);
	return *failures <= limit;
}

#endif
