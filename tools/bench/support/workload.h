/* SPDX-License-Identifier: MIT */
/* What every workload needs: its arguments, a way to fail, random numbers and threads. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define WORKLOAD_MAX_THREADS 256

_Noreturn void workload_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits with the usage line unless there are exactly @count arguments. */
void workload_expect_arguments(int argc, int count, const char *usage);

/* Reads a whole number in [@least, @most], or exits. */
size_t workload_number(const char *text, size_t least, size_t most);

/* Runs @body on a new thread for each of the @count elements of @states, and waits for them all. */
void workload_run_threads(void *(*body)(void *), void *states, size_t state_size, size_t count);

/* Returns @count null pointers. They bypass the allocator, and take memory only once written. */
void *workload_map_table(size_t count);

/* Sleeps on through any signal. */
void workload_sleep(unsigned int seconds);

/* Passes on what an allocator returned for @size bytes, or exits if that was NULL. */
static inline void *workload_allocated(void *block, size_t size)
{
	if (!block)
		workload_fail("the allocator refused %zu bytes", size);
	return block;
}

/* A linear congruential step. Only the high half is random enough to return. */
static inline uint32_t workload_random(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*state >> 32);
}

static inline uint32_t workload_random_below(uint64_t *state, uint32_t bound)
{
	return (uint32_t)((uint64_t)workload_random(state) * bound >> 32);
}

#endif
