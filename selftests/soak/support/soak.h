/* SPDX-License-Identifier: MIT */
/*
 * The soak's activities. Each checks what it holds as it goes, and must bear any call's failing, except
 * in the functions that open it.
 */
#ifndef SELFTESTS_SOAK_H
#define SELFTESTS_SOAK_H

#include "selftests/harness/heap.h"

/* Outlives its threads: each round's takes over from the last. */
struct worker {
	const char *name;
	void (*work)(struct worker *worker);
	uint64_t random;
	uint64_t done;	  /* steps that succeeded */
	uint64_t refused; /* and those that a failure stopped */
	struct fallow_heap *heap;
	struct fallow_ref table;
};

/* Counts the step just taken. Return: whether the round has time for another. */
bool soak_step(struct worker *worker, bool succeeded);

static inline size_t soak_pick(uint64_t *random, size_t bound)
{
	return pattern_random(random) % bound;
}

/* Blocks that threads pass around, and an archive that is left to go cold. */
void blocks_open(void);
void blocks_work(struct worker *worker);
void blocks_renew_archive(uint64_t *random);
void blocks_check_archive(void);

/* A shared heap, and a local one for each worker. */
void heaps_open(void);
void heaps_open_local(struct worker *worker);
void heaps_work(struct worker *worker);
void heaps_check_shared(void);
uint64_t heaps_count_concurrent(void);

/* Functions in a code space that lasts, and collected ones in heaps that do not. */
void functions_open(void);
void functions_work(struct worker *worker);
void functions_check_first(void);

void snapshots_work(struct worker *worker);

/* While no worker runs and nothing fails. */
void snapshots_check_file(uint64_t *random);

#endif
