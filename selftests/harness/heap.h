/* SPDX-License-Identifier: MIT */
/*
 * Puts Fallow's heap to work and checks that nothing is lost: through malloc() and kin in a
 * preloaded test, and otherwise through fallow_malloc() and kin.
 */
#ifndef SELFTESTS_HEAP_H
#define SELFTESTS_HEAP_H

#include <fallow/fallow.h>

#include "base/compiler.h"
#include "selftests/harness/modes.h"
#include "selftests/harness/pattern.h"
#include "selftests/harness/process.h"

#ifdef __GLIBC__
#define MALLOC_PRELOAD "libfallow-malloc.so"
#else
#define MALLOC_PRELOAD "libfallow-malloc-musl.so"
#endif

/* Growth that is sure to start the pager. */
#define HEAP_PAGER_GROWTH (16 * MIB)

/* A list of blocks, each filled with a pattern after this header. */
struct chain {
	struct chain *next;
	size_t size;
};

struct fallow_stats heap_stats(void);

/* What musl has allocated for fork handlers, where Fallow is its malloc too. Otherwise 0. */
extern uint64_t heap_live_at_start;

/* Adds a block to @chain. Return: false if it could not be allocated. */
bool heap_extend(struct chain **chain, size_t size);

/* Allocates @bytes in blocks of @size, or in blocks of many small sizes if that is 0. */
struct chain *heap_grow(size_t bytes, size_t size);
void heap_verify(const struct chain *chain);
/* Verifies and frees. */
void heap_release(struct chain *chain);

/* Waits until the figures show @mode, and if that is off until Fallow has no thread. */
void heap_await_mode(enum fallow_pager_mode mode);

/* Grows the heap until it has the pager of modes_expected(). Return: the blocks that took. */
struct chain *heap_start_pager(void);

/* Waits until the pager has done what it can do now, and sleeps. */
void heap_settle_pager(void);

/* Takes every path once: about 32 MiB in blocks of all kinds, checked and freed again. */
void heap_exercise(void);

/* Allocates, checks and frees @rounds blocks of random sizes, a few of them large. */
void heap_churn(uint64_t seed, unsigned int rounds);

/* Runs heap_churn() on two more threads, until told to stop. */
void heap_start_churning(void);
void heap_stop_churning(void);

#endif
