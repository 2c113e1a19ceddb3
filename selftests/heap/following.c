/* SPDX-License-Identifier: MIT */
/* A listener that applies allocation, move and death events knows every live object's address. */
#include <stdlib.h>

#include "selftests/heap/support/world.h"

#define OBJECTS (60000 / SCALE)
#define KEPT (OBJECTS / 4)
#define BUCKETS 4096
#define ROUNDS 12
#define THREADS_MAX 3

/* What the listener believes. It never reads an object: each is told by its place in the order. */
struct sighting {
	struct sighting *next;
	const void *address;
	size_t size;
	bool is_watched;
};

static struct {
	pthread_mutex_t lock;
	struct sighting all[OBJECTS], *buckets[BUCKETS];
	size_t count, moves, deaths, live, live_watched;
	_Atomic size_t watched;
} seen = { .lock = PTHREAD_MUTEX_INITIALIZER };

static _Thread_local struct sighting *newest;

/* Every object starts so, and leads to its sighting. */
struct subject {
	struct fallow_array array;
	struct sighting *sighting;
	fallow_value friend;
};

static struct fallow_class *subject_class;
static fallow_value kept[KEPT];

static struct sighting **sighting_link(const void *address)
{
	struct sighting **link = &seen.buckets[(uintptr_t)address / 8 % (BUCKETS - 3)];

	while (*link && (*link)->address != address)
		link = &(*link)->next;
	return link;
}

static struct sighting *sighting_take(const void *address)
{
	struct sighting **link = sighting_link(address), *sighting = *link;

	if (sighting) {
		*link = sighting->next;
		sighting->address = NULL;
	}
	return sighting;
}

/* Only an object that is not watched may have left its address without a word. */
static void sighting_put(struct sighting *sighting, const void *address, size_t size)
{
	const struct sighting *former = sighting_take(address);

	ASSERT_FALSE(former && former->is_watched);
	*sighting = (struct sighting){ NULL, address, size, sighting->is_watched };
	*sighting_link(address) = sighting;
}

static void on_allocated(void *object, size_t size, const struct fallow_class *type,
			 enum fallow_space space, void *data)
{
	(void)type;
	(void)space;
	(void)data;
	pthread_mutex_lock(&seen.lock);
	ASSERT_LT(seen.count, OBJECTS);
	newest = &seen.all[seen.count++];
	sighting_put(newest, object, size);
	pthread_mutex_unlock(&seen.lock);
}

static void on_moved(const void *from, void *to, size_t size, void *data)
{
	struct sighting *sighting = sighting_take(from);

	(void)data;
	ASSERT_NE(NULL, sighting);
	sighting_put(sighting, to, size);
	seen.moves++;
}

static void on_died(const void *object, void *data)
{
	const struct sighting *sighting = sighting_take(object);

	(void)data;
	ASSERT_TRUE(sighting && sighting->is_watched);
	seen.deaths++;
}

static const struct fallow_listener follower = {
	.size = sizeof(follower), .allocated = on_allocated, .moved = on_moved, .died = on_died
};

static bool check_object(void *object, void *data)
{
	const struct sighting *sighting = ((struct subject *)object)->sighting;

	(void)data;
	ASSERT_EQ(object, sighting->address);
	ASSERT_EQ(fallow_object_size(object), sighting->size);
	seen.live++;
	seen.live_watched += sighting->is_watched;
	return true;
}

static void collect_and_check(enum fallow_collection kind)
{
	world_collect(kind);
	seen.live = seen.live_watched = 0;
	fallow_iterate(world.thread, check_object, NULL);
	EXPECT_LT(0, seen.live);
	EXPECT_EQ(seen.watched, seen.live_watched + seen.deaths);
}

static struct subject *make_subject(struct fallow_thread *thread, size_t dice)
{
	const size_t length = dice % 4001 ? dice % (dice % 97 ? 200 : 9000) : REGION;
	struct subject *subject;

	newest = NULL;
	if (dice % 7 > 1)
		subject = fallow_allocate_array(thread, subject_class, length);
	else
		subject = fallow_allocate_in(thread, subject_class, length,
					     dice % 7 ? FALLOW_SPACE_OLD : FALLOW_SPACE_NON_MOVABLE,
					     0);
	ASSERT_TRUE(subject && newest);
	subject->sighting = newest;
	if (dice % 3 == 0) {
		ASSERT_EQ(0, fallow_watch(thread, subject));
		newest->is_watched = true;
		seen.watched++;
	}
	if (dice % 11 == 0)
		fallow_object_hash(subject);
	return subject;
}

/* One thread's share of a round, and of the roots. */
struct work {
	struct fallow_heap *heap;
	fallow_value *roots;
	size_t root_count;
	size_t object_count;
	unsigned int seed;
};

static void mutate(struct fallow_thread *thread, struct work *work)
{
	for (size_t i = 0; i < work->object_count; i++) {
		struct subject *subject = make_subject(thread, (size_t)rand_r(&work->seed));
		fallow_value *root = &work->roots[(size_t)rand_r(&work->seed) % work->root_count];
		struct subject *holder = (struct subject *)*root;

		if (i % 4 == 0)
			*root = (fallow_value)subject;
		else if (i % 4 == 1 && holder)
			fallow_store(thread, holder, &holder->friend, (fallow_value)subject);
		if (i % 1500 == 1499)
			fallow_request_collection(work->heap, (enum fallow_collection)(i / 1500));
	}
}

static void *attach_and_mutate(void *data)
{
	struct work *work = data;
	struct fallow_thread *thread = fallow_attach(work->heap, NULL);

	ASSERT_NE(NULL, thread);
	mutate(thread, work);
	fallow_detach(thread);
	return NULL;
}

static struct work work_share(size_t round, size_t index, size_t threads)
{
	return (struct work){ world.heap, kept + KEPT / threads * index, KEPT / threads,
			      OBJECTS / ROUNDS / threads,
			      (unsigned int)(round * THREADS_MAX + index) };
}

static void run_round(size_t round, size_t threads)
{
	struct work works[THREADS_MAX] = { work_share(round, 0, threads) };
	pthread_t others[THREADS_MAX];

	for (size_t i = 1; i < threads; i++) {
		works[i] = work_share(round, i, threads);
		others[i] = process_start_thread(attach_and_mutate, &works[i]);
	}
	mutate(world.thread, &works[0]);
	fallow_blocking_begin(world.thread);
	for (size_t i = 1; i < threads; i++)
		process_join_thread(others[i]);
	fallow_blocking_end(world.thread);
}

FIXTURE(follower){};
FIXTURE_VARIANT(follower)
{
	struct fallow_heap_options options;
	size_t threads;
};
FIXTURE_VARIANT_ADD(follower, local){ .threads = 1 };
FIXTURE_VARIANT_ADD(follower, cramped){ { .limit = 6 * MIB }, 1 };
FIXTURE_VARIANT_ADD(follower, barrier_free){ { .barrier_free = true }, 1 };
FIXTURE_VARIANT_ADD(follower, pinned_by_stacks){ { .scan_stacks = true }, 1 };
FIXTURE_VARIANT_ADD_WITH(follower, stress, .env = { "FALLOW_STRESS=499" }){ .threads = 1 };
FIXTURE_VARIANT_ADD(follower, shared){ { .is_shared = true }, 1 };
FIXTURE_VARIANT_ADD(follower, shared_by_threads){ { .is_shared = true }, THREADS_MAX };

TEST_F(follower, knows_every_live_objects_address)
{
	world_open(variant->options);
	subject_class =
		WORLD_CLASS(.name = "subject", .fixed_size = sizeof(struct subject),
			    .fixed.strong = FALLOW_SLOT(struct subject, friend), .element_size = 1);
	ASSERT_EQ(0, fallow_add_roots(world.thread, kept, KEPT));
	ASSERT_EQ(0, fallow_listener_add(world.thread, &follower, NULL));
	for (size_t round = 0; round < ROUNDS; round++) {
		run_round(round, variant->threads);
		collect_and_check((enum fallow_collection)(round % 3));
	}
	EXPECT_LT(0, seen.moves);
	EXPECT_LT(0, seen.deaths);
}

TEST_HARNESS_MAIN
