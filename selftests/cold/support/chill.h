/* SPDX-License-Identifier: MIT */
/* Gives a test cold pages. */
#ifndef SELFTESTS_COLD_CHILL_H
#define SELFTESTS_COLD_CHILL_H

#include <fallow/cold.h>

#include "selftests/harness/heap.h"

#define CHILL_SIZE (8 * MIB)

/* Nothing happens but by chill_trim(). */
#define ON_DEMAND "FALLOW_COLD=1h"
#define CONSTANTLY "FALLOW_COLD=0s"
#define IN_A_FILE "FALLOW_COLD_DIR=."

#define CHILL_OPTIONS(...) \
	.env = { __VA_ARGS__ }, .user = USER_ROOT, .before_exec = chill_before_exec

#define CHILL_ADD(fixture, name, value, ...)                                \
	FIXTURE_VARIANT_ADD_WITH(fixture, name, CHILL_OPTIONS(__VA_ARGS__)) \
	{                                                                   \
		(value)                                                     \
	}

/* Follows FIXTURE(). Its tests run once with each place to keep pages in. */
#define FIXTURE_STORES(fixture)                       \
	FIXTURE_VARIANT(fixture)                      \
	{                                             \
		bool has_file;                        \
	};                                            \
	CHILL_ADD(fixture, memory, false, ON_DEMAND); \
	CHILL_ADD(fixture, file, true, ON_DEMAND, IN_A_FILE)

/* Skips the test if the kernel cannot have them. */
void chill_before_exec(void);

/* Grows the heap until there is a pager, and waits for the cold service. The second has that leave and come back. */
void chill_start(void);
void chill_restart(void);
void chill_trim(void);

/* Trims over and over on another thread, until told to stop. */
pthread_t chill_start_trimming(void);
void chill_stop_trimming(pthread_t trimmer);

/* CHILL_SIZE bytes with the pattern of @seed, aligned to their size. The second makes them cold. */
char *chill_warm_block(uint64_t seed);
char *chill_block(uint64_t seed);

/* Puts such a block on huge pages. It skips the test if a mapping of the test's own cannot have them. */
void chill_collapse(char *block);

/* These trim, and demand that all of @block has gone, or all but @staying bytes of a range. */
void chill(char *block);
void chill_all_but(size_t staying, char *start, size_t size);

/* Where /proc shows the spill file. */
const char *chill_spill_path(void);

#endif
