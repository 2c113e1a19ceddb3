// SPDX-License-Identifier: MIT
/*
 * Random operations on blocks that threads pass among themselves, checked against a record of what
 * each block should hold. SELFTEST_SEED and SELFTEST_STEPS choose another run, or a longer one.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/kernel/inject.h"
#include "selftests/harness/heap.h"

#define THREADS 4
#define GENERATIONS 3
#define OWN_BLOCKS 512
#define SHARED_BLOCKS 256
#define STEPS 4000

/* A block that is not dense is marked at intervals only, as a sparse array would be. */
#define MARK_INTERVAL (512 * KIB)
#define MARK_SIZE 64

struct block {
	char *start;
	size_t size;
	uint64_t seed;
	bool dense;
};

/* Outlives its thread: the next generation's inherits the blocks. */
struct worker {
	struct model *model;
	uint64_t random;
	struct block blocks[OWN_BLOCKS];
};

struct model {
	bool may_fail;
	unsigned long steps;
	struct worker workers[THREADS];
	struct {
		/* One lock each, so that the threads are seldom ordered and races can show. */
		pthread_mutex_t lock;
		struct block block;
	} shared[SHARED_BLOCKS];
};

static size_t pick(struct worker *worker, size_t bound)
{
	return pattern_random(&worker->random) % bound;
}

static size_t pick_size(struct worker *worker)
{
	size_t kind = pick(worker, 1000);

	if (kind < 3)
		return pick(worker, 12 * MIB) + 1;
	if (kind < 30)
		return pick(worker, MIB) + 1;
	/* On and around the powers of two, where size classes meet. */
	if (kind < 150)
		return ((size_t)2 << pick(worker, 18)) + pick(worker, 3) - 1;
	return pick(worker, (size_t)16 << pick(worker, 9)) + 1;
}

static void write_block(struct worker *worker, struct block *block)
{
	size_t size = fallow_usable_size(block->start);

	ASSERT_LE(block->size, size);
	block->size = size;
	block->seed = pattern_random(&worker->random);
	block->dense = size < 64 * KIB || pick(worker, 4) == 0;
	for (size_t at = 0; at < size; at += block->dense ? size : MARK_INTERVAL)
		pattern_fill(block->start + at,
			     block->dense ? size : size_min(MARK_SIZE, size - at),
			     block->seed + at);
}

static void verify_block(const struct block *block)
{
	size_t size = block->size;

	for (size_t at = 0; at < size; at += block->dense ? size : MARK_INTERVAL) {
		ASSERT_TRUE(pattern_holds(block->start + at,
					  block->dense ? size : size_min(MARK_SIZE, size - at),
					  block->seed + at));
	}
}

static void release(struct block *block)
{
	verify_block(block);
	ASSERT_EQ(block->size, fallow_usable_size(block->start));
	fallow_free(block->start);
	*block = (struct block){ 0 };
}

static bool succeeded(const struct worker *worker, const void *start, size_t alignment)
{
	if (!start) {
		ASSERT_EQ(ENOMEM, errno);
		ASSERT_TRUE(worker->model->may_fail);
	}
	ASSERT_EQ(0, (uintptr_t)start % alignment);
	return start;
}

static void allocate(struct worker *worker, struct block *block)
{
	size_t size = pick_size(worker);
	size_t way = pick(worker, 8);
	size_t alignment = (size_t)16 << (way == 0 ? pick(worker, 1 + pick(worker, 20)) : 0);
	char *start;

	release(block);
	if (way == 0)
		start = fallow_aligned_alloc(alignment, size);
	else
		start = way == 1 ? fallow_calloc(size, 1) : fallow_malloc(size);
	if (!succeeded(worker, start, alignment))
		return;
	if (way == 1)
		ASSERT_TRUE(pattern_is_zero(start, size));
	*block = (struct block){ .start = start, .size = size };
	write_block(worker, block);
}

static void resize(struct worker *worker, struct block *block)
{
	size_t size = pick(worker, 2) ? pick_size(worker) :
					1 + pick(worker, size_min(2 * block->size, 16 * MIB) + 1);
	char *start = fallow_realloc(block->start, size);

	if (!succeeded(worker, start, 16))
		return;
	block->start = start;
	block->size = size_min(block->size, size);
	verify_block(block);
	block->size = size;
	write_block(worker, block);
}

static void trade(struct worker *worker, struct block *block)
{
	typeof(&worker->model->shared[0]) slot =
		&worker->model->shared[pick(worker, SHARED_BLOCKS)];
	struct block given = *block;

	pthread_mutex_lock(&slot->lock);
	*block = slot->block;
	slot->block = given;
	pthread_mutex_unlock(&slot->lock);
}

/* Enough blocks of one size to overflow the thread's cache and to fill and empty slabs. */
static void burst(struct worker *worker)
{
	size_t size = sizeof(struct chain) + pick(worker, (size_t)16 << pick(worker, 10));
	struct chain *chain = NULL;

	for (size_t left = pick(worker, 600); left && heap_extend(&chain, size); left--)
		continue;
	heap_release(chain);
}

static void step(struct worker *worker)
{
	struct block *block = &worker->blocks[pick(worker, OWN_BLOCKS)];
	size_t choice = pick(worker, 2000);

	if (choice < 800)
		allocate(worker, block);
	else if (choice < 1200)
		resize(worker, block);
	else if (choice < 1700)
		trade(worker, block);
	else if (choice < 1990)
		release(block);
	else if (choice < 1997)
		burst(worker);
	else if (choice == 1997)
		fallow_malloc_check();
	else if (choice == 1998)
		fallow_trim();
	else
		heap_stats();
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	for (unsigned long i = 0; i < worker->model->steps; i++)
		step(worker);
	return NULL;
}

static struct block *nth_block(struct model *model, size_t n)
{
	if (n < SHARED_BLOCKS)
		return &model->shared[n].block;
	n -= SHARED_BLOCKS;
	return &model->workers[n / OWN_BLOCKS].blocks[n % OWN_BLOCKS];
}

/* The figure is exact only while the pager is not moving blocks out of caches. */
static void expect_live_bytes(uint64_t expected)
{
	uint64_t live;

	(void)EVENTUALLY((live = heap_stats().live_bytes - heap_live_at_start) == expected);
	EXPECT_EQ(expected, live);
}

/* Releases every block, and checks first that the heap counts the same bytes as the model. */
static void settle(struct model *model)
{
	const size_t count = SHARED_BLOCKS + THREADS * OWN_BLOCKS;
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += nth_block(model, i)->size;
	expect_live_bytes(total);
	for (size_t i = 0; i < count; i++)
		release(nth_block(model, i));
	expect_live_bytes(0);
	fallow_malloc_check();
}

static void run(struct model *model, uint64_t seed)
{
	pthread_t threads[THREADS];

	seed = harness_setting("SELFTEST_SEED", seed);
	model->steps = harness_setting("SELFTEST_STEPS", STEPS);
	for (size_t i = 0; i < SHARED_BLOCKS; i++)
		pthread_mutex_init(&model->shared[i].lock, NULL);
	for (size_t i = 0; i < THREADS; i++) {
		model->workers[i] =
			(struct worker){ .model = model, .random = pattern_random(&seed) };
		threads[i] = process_start_thread(work, &model->workers[i]);
	}
	for (size_t i = 0; i < THREADS * GENERATIONS; i++) {
		process_join_thread(threads[i % THREADS]);
		if (i < THREADS * (GENERATIONS - 1))
			threads[i % THREADS] =
				process_start_thread(work, &model->workers[i % THREADS]);
	}
	settle(model);
}

FIXTURE(random)
{
	struct model model;
};

FIXTURE_MODES(random);

TEST_F_TIMEOUT(random, operations_lose_nothing, 120)
{
	run(&self->model, 10 + variant->asked + 3 * variant->user);
	heap_await_mode(modes_expected());
}

TEST_F_WITH(random, operations_lose_nothing_under_constant_purge,
	    .env = { "FALLOW_RETURN_AFTER=1ms" }, .timeout = 120)
{
	run(&self->model, 20 + variant->asked + 3 * variant->user);
}

TEST_F_WITH(random, operations_lose_nothing_when_calls_fail_and_the_limit_is_near,
	    .env = { "FALLOW_RETURN_AFTER=1ms", "FALLOW_LIMIT=96M" }, .timeout = 120)
{
	heap_release(heap_start_pager());
	self->model.may_fail = true;
	for (enum inject_call call = 0; call < INJECT_CALL_COUNT; call++)
		fallow_inject(call, 2 + call % 3, ENOMEM);
	run(&self->model, 30 + variant->asked + 3 * variant->user);
	EXPECT_LT(0, fallow_injected(INJECT_MADVISE));
}

TEST_HARNESS_MAIN
