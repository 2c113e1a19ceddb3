/* SPDX-License-Identifier: MIT */
/* Runs a fixture's tests on glibc too, which shows that what they expect is what glibc does. */
#ifndef SELFTESTS_MALLOC_EITHER_H
#define SELFTESTS_MALLOC_EITHER_H

#include <errno.h>
#include <stdlib.h>

#include <fallow/stats.h>

#include "selftests/harness/harness.h"

/* For tests that count live bytes exactly: the C library allocates for the pager's threads. */
#define WITHOUT_A_PAGER .env = { "FALLOW_PAGER=off" }

static inline uint64_t fallow_live_bytes(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };

	ASSERT_EQ(0, fallow_stats_read(&stats));
	return stats.live_bytes;
}

static inline bool malloc_is_fallows(void)
{
	uint64_t before = fallow_live_bytes();
	void *block = malloc(1000);
	bool counted = fallow_live_bytes() > before;

	free(block);
	return counted;
}

/* The compiler believes what a declaration says of the alignment, so the address is hidden. */
static inline size_t misalignment(void *volatile block, size_t alignment)
{
	return (uintptr_t)block % alignment;
}

#define EXPECT_FAILS_WITH(error, call) (errno = 0, EXPECT_NULL(call), EXPECT_EQ(error, errno))

/* A static program has only one malloc, and musl's tests are linked both ways. */
#ifdef __GLIBC__
#define FIXTURE_OTHER_MALLOC(fixture)                                     \
	;                                                                 \
	FIXTURE_VARIANT_ADD_WITH(fixture, glibc, .env = { "LD_PRELOAD" }) \
	{                                                                 \
		false                                                     \
	}
#else
#define FIXTURE_OTHER_MALLOC(fixture)
#endif

/* Follows FIXTURE(). */
#define FIXTURE_EITHER_MALLOC(fixture)                              \
	FIXTURE_VARIANT(fixture)                                    \
	{                                                           \
		bool on_fallow;                                     \
	};                                                          \
	FIXTURE_SETUP(fixture)                                      \
	{                                                           \
		ASSERT_EQ(variant->on_fallow, malloc_is_fallows()); \
	}                                                           \
	FIXTURE_VARIANT_ADD(fixture, fallow){ true } FIXTURE_OTHER_MALLOC(fixture)

#endif
