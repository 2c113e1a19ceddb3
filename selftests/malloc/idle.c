// SPDX-License-Identifier: MIT
/* Idle memory goes back to the kernel, wherever it lies and whoever freed it. */
#include "selftests/harness/heap.h"

#define QUICKLY .env = { "FALLOW_RETURN_AFTER=10ms" }
#define HEAP (48 * MIB)

/* Where a heap's blocks lay. Asking about those pages alone leaves a sanitizer's memory out. */
struct footprint {
	char *pieces[4096];
	size_t count;
};

#define PIECE (64 * KIB)

FIXTURE(idle)
{
	struct footprint footprint;
	struct chain *chain;
	pthread_barrier_t turn;
	pthread_t sleeper;
};

FIXTURE_MODES(idle);

FIXTURE_SETUP(idle)
{
	ASSERT_EQ(0, pthread_barrier_init(&self->turn, NULL, 2));
}

FIXTURE_TEARDOWN(idle)
{
	fallow_malloc_check();
}

static void add_piece(struct footprint *footprint, char *piece)
{
	for (size_t i = footprint->count; i--;) {
		if (footprint->pieces[i] == piece)
			return;
	}
	ASSERT_GT(ARRAY_SIZE(footprint->pieces), footprint->count);
	footprint->pieces[footprint->count++] = piece;
}

static struct chain *grow(struct footprint *footprint, size_t bytes, size_t size)
{
	struct chain *chain = heap_grow(bytes, size);

	for (struct chain *link = chain; link; link = link->next) {
		for (size_t at = 0; at < link->size; at += PIECE)
			add_piece(footprint, address_down((char *)link + at, PIECE));
	}
	return chain;
}

static size_t resident(const struct footprint *footprint)
{
	size_t bytes = 0;

	/* With no pager, purge rounds run inside the host's calls. */
	if (modes_expected() == FALLOW_PAGER_OFF)
		fallow_free(fallow_malloc(300 * KIB));
	for (size_t i = 0; i < footprint->count; i++)
		bytes += process_resident_if_mapped(footprint->pieces[i], PIECE);
	return bytes;
}

TEST_F_WITH(idle, small_medium_and_large_blocks_return, QUICKLY)
{
	struct chain *chains[] = {
		grow(&self->footprint, HEAP / 3, 0),
		grow(&self->footprint, HEAP / 3, MIB),
		grow(&self->footprint, HEAP / 3, HEAP / 3),
	};

	EXPECT_LE(HEAP, resident(&self->footprint));
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
		heap_release(chains[i]);
	EXPECT_FALLS_TO(resident(&self->footprint), HEAP / 16);
	/* Pages are counted just after they have gone. */
	EXPECT_FALLS_TO(HEAP / 2, heap_stats().returned_bytes);
}

static void start_sleeper(FIXTURE_DATA(idle) * self, void *(*run)(void *))
{
	self->sleeper = process_start_thread(run, self);
	pthread_barrier_wait(&self->turn);
}

/* What was taken from it meanwhile must not trouble it when it wakes. */
static void *sleep_until_woken(FIXTURE_DATA(idle) * self)
{
	pthread_barrier_wait(&self->turn);
	pthread_barrier_wait(&self->turn);
	heap_churn(1, 1000);
	return NULL;
}

static void wake_sleeper(FIXTURE_DATA(idle) * self)
{
	pthread_barrier_wait(&self->turn);
	process_join_thread(self->sleeper);
}

static void *allocate_and_sleep(void *argument)
{
	FIXTURE_DATA(idle) *self = argument;

	self->chain = grow(&self->footprint, HEAP, 0);
	return sleep_until_woken(self);
}

TEST_F_WITH(idle, blocks_freed_to_a_sleeping_owner_return, QUICKLY)
{
	start_sleeper(self, allocate_and_sleep);
	heap_release(self->chain);
	EXPECT_FALLS_TO(resident(&self->footprint), HEAP / 16);
	wake_sleeper(self);
}

/* A few blocks of every size, so that the thread's cache keeps most of them. */
static void *fill_the_cache_and_sleep(void *argument)
{
	FIXTURE_DATA(idle) *self = argument;
	struct chain *chains[64];
	size_t count = 0;

	for (size_t size = KIB; size <= 256 * KIB; size += size / 8)
		chains[count++] = grow(&self->footprint, 128 * KIB, size);
	while (count)
		heap_release(chains[--count]);
	return sleep_until_woken(self);
}

TEST_F_WITH(idle, blocks_in_a_sleeping_threads_cache_return, QUICKLY)
{
	heap_start_pager();
	start_sleeper(self, fill_the_cache_and_sleep);
	/* Without a pager, only a trim reaches into another thread's cache. */
	if (variant->asked == FALLOW_PAGER_OFF)
		fallow_trim();
	/* The allowance is for the slabs that it shares with the blocks above. */
	EXPECT_FALLS_TO(resident(&self->footprint), MIB);
	wake_sleeper(self);
}

/* Frees all but one block in @period. Return: those. */
static struct chain *thin_out(struct chain *chain, size_t period)
{
	struct chain *kept = NULL;

	for (size_t i = 0; chain; i++) {
		struct chain *link = chain;

		chain = link->next;
		link->next = i % period ? NULL : kept;
		if (i % period)
			heap_release(link);
		else
			kept = link;
	}
	return kept;
}

/* Memory is reused only on its node, and the thread might migrate. */
TEST_F_WITH(idle, free_pages_inside_used_slabs_return_and_come_back,
	    .env = { "FALLOW_RETURN_AFTER=10ms", "FALLOW_NUMA=off" })
{
	size_t size = process_page_size() / 4;
	/* One page in eight holds a block, which leaves no slab empty. */
	struct chain *kept = thin_out(grow(&self->footprint, HEAP, size), 32);
	uint64_t peak = heap_stats().peak_used_bytes;

	EXPECT_FALLS_TO(resident(&self->footprint), HEAP / 4);
	heap_verify(kept);
	heap_release(heap_grow(HEAP - HEAP / 16, size));
	EXPECT_GE(peak + HEAP / 16, heap_stats().peak_used_bytes);
	heap_release(kept);
}

TEST_F_WITH(idle, memory_stays_until_its_time_or_a_trim, .env = { "FALLOW_RETURN_AFTER=1h" })
{
	heap_release(grow(&self->footprint, HEAP / 2, 0));
	heap_await_mode(modes_expected());
	heap_settle_pager();
	EXPECT_LE(HEAP / 2, resident(&self->footprint));
	EXPECT_LE(HEAP / 4, fallow_trim());
	EXPECT_GE(HEAP / 16, resident(&self->footprint));
}

TEST_WITH(memory_returns_by_default, .before_exec = modes_before_exec, .timeout = 60)
{
	static struct footprint footprint;

	heap_release(grow(&footprint, HEAP, 0));
	(void)EVENTUALLY(resident(&footprint) <= HEAP / 16);
	EXPECT_FALLS_TO(resident(&footprint), HEAP / 16);
}

TEST_HARNESS_MAIN
