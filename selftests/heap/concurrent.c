/* SPDX-License-Identifier: MIT */
/* Old collections that mark beside the program keep all that is reachable, and free the rest. */
#include <stdlib.h>

#include <fallow/jit.h>

#include "selftests/heap/support/cycles.h"

#define ROOT CYCLES_FREE_ROOT
#define MANY 2000

FIXTURE(heap){};

FIXTURE_VARIANT(heap)
{
	struct fallow_heap_options options;
};

FIXTURE_VARIANT_ADD(heap, assisted){ { .mark_threads = 1 } };
FIXTURE_VARIANT_ADD(heap, background){ { .mark_threads = 3 } };
FIXTURE_VARIANT_ADD(heap, shared){ { .mark_threads = 2, .is_shared = true } };
FIXTURE_VARIANT_ADD(heap, barrier_free){ { .barrier_free = true } };

FIXTURE_SETUP(heap)
{
	cycles_open(variant->options);
}

static void store(void *object, fallow_value *slot, const void *value)
{
	fallow_store(world.thread, object, slot, (fallow_value)value);
}

static struct node *last_node(void)
{
	struct node *node = world_root(0);

	while (node->next)
		node = (struct node *)node->next;
	return node;
}

TEST_F(heap, garbage_is_freed_with_no_stop)
{
	const struct fallow_heap_stats before = world_stats();
	uint64_t pauses = 0;

	for (size_t i = 0; i < 4; i++)
		cycles_run();
	EXPECT_EQ(0, cycles.stops);
	EXPECT_LE(before.concurrent_collections + 4, world_stats().concurrent_collections);
	EXPECT_EQ(world_stats().concurrent_collections - before.concurrent_collections,
		  world_stats().old_collections - before.old_collections);
	EXPECT_GT(40 * MIB, world_stats().peak_committed_bytes);
	EXPECT_EQ(CYCLES_NODES, list_check(0, 1));
	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++)
		pauses += world_stats().pause_counts[i] - before.pause_counts[i];
	EXPECT_EQ(world_stats().young_collections - before.young_collections, pauses);
	fallow_verify(world.thread);
}

/* Each hiding place has been scanned by the time that it gets the only reference to an object from the list's end. */
TEST_F(heap, object_that_moves_behind_the_marker_survives)
{
	enum {
		SMALL,
		LARGE,
		COPIED,
		NEW_OLD,
		NEW_YOUNG,
		GLOBAL,
		CONTEXT,
		PLACES
	};
	struct fallow_context *context = fallow_context_create(world.thread, NULL, 0);
	struct fallow_ref global = fallow_ref_add(world.thread, FALLOW_REF_GLOBAL, 0), handle,
			  watched[PLACES];
	struct fallow_context *own;
	struct vector *large;
	struct node *small, *hidden[PLACES], *added;

	small = world_keep(ROOT, world_node(0, FALLOW_SPACE_NON_MOVABLE));
	large = world_keep(ROOT + 1, world_new(world.vector, 1000, FALLOW_SPACE_NON_MOVABLE));
	for (size_t i = 0; i < PLACES; i++) {
		hidden[i] = world_node(i, FALLOW_SPACE_NON_MOVABLE);
		hidden[i]->other = last_node()->other;
		store(last_node(), &last_node()->other, hidden[i]);
		watched[i] = fallow_ref_add(world.thread, FALLOW_REF_WEAK, (fallow_value)hidden[i]);
	}
	cycles_enter(FALLOW_PHASE_MARKING);
	world_collect(FALLOW_COLLECT_YOUNG);

	added = world_keep(ROOT + 2, world_node(0, FALLOW_SPACE_OLD));
	added->other = (fallow_value)hidden[NEW_OLD];
	added = world_keep(ROOT + 3, world_node(0, FALLOW_SPACE_YOUNG));
	added->other = (fallow_value)hidden[NEW_YOUNG];
	store(small, &small->other, hidden[SMALL]);
	store(large, &large->slots[500], hidden[LARGE]);
	fallow_copy(world.thread, large, &large->slots[9],
		    &(fallow_value){ (fallow_value)hidden[COPIED] }, 1);
	fallow_ref_set(world.thread, global, (fallow_value)hidden[GLOBAL]);
	own = fallow_context_switch(world.thread, context);
	handle = fallow_handle(world.thread, (fallow_value)hidden[CONTEXT]);
	fallow_context_switch(world.thread, own);
	ASSERT_NE(0, handle.word);
	store(last_node(), &last_node()->other, NULL);
	for (size_t i = 0; i < PLACES; i++)
		store(hidden[i], &hidden[i]->other, NULL);

	cycles_enter(FALLOW_PHASE_IDLE);
	for (size_t i = 0; i < PLACES; i++)
		EXPECT_EQ((fallow_value)hidden[i], fallow_decode(world.thread, watched[i]));
	fallow_verify(world.thread);
}

static _Atomic size_t traced_in_pauses, traced_outside;

static void trace_other(void *object, struct fallow_visitor *visitor)
{
	++*(cycles.is_collecting ? &traced_in_pauses : &traced_outside);
	fallow_visit(visitor, &((struct node *)object)->other);
}

/* Chains traced objects from the far end of the list. */
static void run_with_callbacks(bool traces_concurrently)
{
	const struct fallow_class *type =
		WORLD_CLASS(.name = "traced", .fixed_size = sizeof(struct node),
			    .trace = trace_other, .traces_concurrently = traces_concurrently);

	for (size_t i = 0; i < CYCLES_NODES; i++) {
		struct node *node = world_new(type, 0, FALLOW_SPACE_YOUNG);

		node->other = world.roots[ROOT];
		world_keep(ROOT, node);
	}
	store(last_node(), &last_node()->other, world_root(ROOT));
	world_keep(ROOT, NULL);
	cycles.stops = 0;
	cycles_run();
	cycles_run();
	EXPECT_EQ(0, cycles.stops);
	EXPECT_EQ(CYCLES_NODES, world_count(type));
}

TEST_F(heap, callback_runs_only_in_pauses)
{
	run_with_callbacks(false);
	EXPECT_LT(2 * CYCLES_NODES, traced_in_pauses);
	EXPECT_EQ(0, traced_outside);
}

TEST_F(heap, callback_that_opts_in_runs_beside_the_program)
{
	run_with_callbacks(true);
	EXPECT_LT(0, traced_outside);
}

static void trace_entries(void *object, struct fallow_visitor *visitor)
{
	struct vector *table = object;

	for (fallow_value *slots = table->slots; slots < table->slots + 3 * table->array.length;
	     slots += 3) {
		fallow_visit_weak(visitor, slots);
		fallow_visit_ephemeron(visitor, slots + 1, slots + 2);
	}
}

/* Each entry has a weak slot and a key for one object, and a value that refers to it. Even ones are kept. */
static void check_weak_table(const struct fallow_class *type, size_t length)
{
	struct vector *table = world_keep(ROOT, world_new(type, length, FALLOW_SPACE_NON_MOVABLE));
	struct vector *kept = world_new(world.vector, length, FALLOW_SPACE_NON_MOVABLE);

	store(last_node(), &last_node()->other, kept);
	for (size_t i = 0; i < length; i++) {
		struct node *key = world_node(i, FALLOW_SPACE_NON_MOVABLE), *value;

		store(kept, &kept->slots[i], key);
		value = world_node(i, FALLOW_SPACE_NON_MOVABLE);
		value->other = (fallow_value)key;
		store(table, &table->slots[3 * i], key);
		store(table, &table->slots[3 * i + 1], key);
		store(table, &table->slots[3 * i + 2], value);
	}
	for (size_t i = 1; i < length; i += 2)
		store(kept, &kept->slots[i], NULL);
	/* Young collections visit a table that is stored to, and must not keep its entries for that. */
	for (size_t wanted = cycles.entered[FALLOW_PHASE_SWEEPING] + 2;
	     cycles.entered[FALLOW_PHASE_SWEEPING] < wanted;) {
		store(table, &table->slots[0], (void *)kept->slots[0]);
		cycles_step();
	}
	for (size_t i = 0; i < length; i++) {
		const struct node *value =
			(void *)fallow_load_weak(world.thread, &table->slots[3 * i + 2]);

		ASSERT_EQ(kept->slots[i], fallow_load_weak(world.thread, &table->slots[3 * i]));
		ASSERT_EQ(kept->slots[i], fallow_load_weak(world.thread, &table->slots[3 * i + 1]));
		ASSERT_EQ(i % 2, !value);
		ASSERT_TRUE(!value || value->other == kept->slots[i]);
	}
	EXPECT_EQ(0, cycles.stops);
	fallow_verify(world.thread);
}

TEST_F(heap, weak_slots_and_ephemerons_lose_only_dead_objects)
{
	const struct fallow_class *laid_out =
		WORLD_CLASS(.fixed_size = sizeof(struct vector),
			    .element_size = 3 * sizeof(fallow_value),
			    .element = { .weak = 1, .ephemerons = 2 });
	const struct fallow_class *traced =
		WORLD_CLASS(.fixed_size = sizeof(struct vector),
			    .element_size = 3 * sizeof(fallow_value), .trace = trace_entries);

	check_weak_table(laid_out, 10);
	check_weak_table(laid_out, MANY);
	check_weak_table(traced, MANY);
}

static size_t finalized, deleted;

static void finalize(struct fallow_thread *thread HARNESS_UNUSED, void *object,
		     void *data HARNESS_UNUSED)
{
	const struct node *node = object;

	ASSERT_EQ(1, node->number % 2);
	ASSERT_EQ(node->number, ((struct node *)node->other)->number);
	finalized++;
}

static void delete_native(void *number)
{
	ASSERT_EQ(1, (uintptr_t)number % 2);
	deleted++;
}

/* Half of the records are added while the marker has yet to reach their objects. */
TEST_F(heap, finalizers_natives_and_weak_references_end_with_their_objects)
{
	struct vector *kept = world_new(world.vector, MANY, FALLOW_SPACE_NON_MOVABLE);
	static struct fallow_ref weak[MANY];

	store(last_node(), &last_node()->other, kept);
	for (size_t i = 0; i < MANY; i++) {
		struct node *node = world_node(i, FALLOW_SPACE_NON_MOVABLE);

		store(kept, &kept->slots[i], node);
		store(node, &node->other, world_node(i, FALLOW_SPACE_OLD));
	}
	for (size_t i = 0; i < MANY; i++) {
		if (i == MANY / 2)
			cycles_enter(FALLOW_PHASE_MARKING);
		weak[i] = fallow_ref_add(world.thread, FALLOW_REF_WEAK, kept->slots[i]);
		ASSERT_EQ(0, fallow_finalizer_add(world.thread, (void *)kept->slots[i], finalize,
						  NULL));
		ASSERT_NE(NULL, fallow_native_add(world.thread, (void *)kept->slots[i], (void *)i,
						  delete_native, 1));
	}
	for (size_t i = 1; i < MANY; i += 2)
		store(kept, &kept->slots[i], NULL);
	cycles_run();
	for (size_t i = 0; i < MANY; i++)
		ASSERT_EQ(kept->slots[i], fallow_decode(world.thread, weak[i]));
	EXPECT_EQ(0, deleted);
	EXPECT_EQ(MANY / 2, fallow_finalizers_run(world.thread));
	cycles_run();
	EXPECT_EQ(MANY / 2, finalized);
	EXPECT_EQ(MANY / 2, deleted);
	EXPECT_EQ(0, cycles.stops);
}

static void finalize_link(struct fallow_thread *thread HARNESS_UNUSED, void *object,
			  void *data HARNESS_UNUSED)
{
	const struct node *node = object, *next = (struct node *)node->next;

	ASSERT_EQ(node->number, next ? next->number + 1 : 0);
}

/* Drops a list whose nodes all have finalizers. Returns after the pause that has cleared a weak reference to it. */
static void drop_finalized_list(void)
{
	struct fallow_ref weak;

	ASSERT_EQ(10 * MANY, list_grow(ROOT, 10 * MANY, FALLOW_SPACE_OLD));
	for (struct node *node = world_root(ROOT); node; node = (struct node *)node->next)
		ASSERT_EQ(0, fallow_finalizer_add(world.thread, node, finalize_link, NULL));
	weak = fallow_ref_add(world.thread, FALLOW_REF_WEAK, world.roots[ROOT]);
	world_collect(FALLOW_COLLECT_OLD);
	world_keep(ROOT, NULL);
	cycles_enter(FALLOW_PHASE_MARKING);
	while (fallow_decode(world.thread, weak))
		world_collect(FALLOW_COLLECT_YOUNG);
}

TEST_F(heap, many_finalizers_are_found_over_several_pauses_and_fall_due_together)
{
	drop_finalized_list();
	EXPECT_EQ(FALLOW_PHASE_MARKING, cycles.phase);
	while (cycles.phase == FALLOW_PHASE_MARKING) {
		EXPECT_EQ(0, fallow_finalizers_run(world.thread));
		world_collect(FALLOW_COLLECT_YOUNG);
	}
	EXPECT_EQ(10 * MANY, fallow_finalizers_run(world.thread));
	fallow_verify(world.thread);
}

TEST_F(heap, finalizers_that_wait_to_be_run_keep_their_objects)
{
	drop_finalized_list();
	cycles_run();
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(10 * MANY, fallow_finalizers_run(world.thread));
}

TEST_F(heap, collection_that_is_asked_for_meanwhile_loses_none_of_them)
{
	drop_finalized_list();
	world_collect(FALLOW_COLLECT_YOUNG);
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(10 * MANY, fallow_finalizers_run(world.thread));
	fallow_verify(world.thread);
}

TEST_F(heap, new_instance_keeps_a_class_that_the_marker_has_not_reached)
{
	struct fallow_class *type =
		WORLD_CLASS(.name = "mortal", .fixed_size = sizeof(struct node));
	struct node *object = world_node(0, FALLOW_SPACE_NON_MOVABLE);
	const struct fallow_ref weak =
		fallow_ref_add(world.thread, FALLOW_REF_WEAK, (fallow_value)object);

	store(last_node(), &last_node()->other, object);
	ASSERT_EQ(0, fallow_class_set_object(world.thread, type, object, NULL));
	cycles_enter(FALLOW_PHASE_MARKING);
	world_keep(ROOT, world_new(type, 0, FALLOW_SPACE_OLD));
	store(last_node(), &last_node()->other, NULL);
	cycles_enter(FALLOW_PHASE_IDLE);
	EXPECT_EQ((fallow_value)object, fallow_decode(world.thread, weak));
}

struct generator {
	struct fallow_object object;
	const void *resumes_at;
};

static void trace_generator(void *object, struct fallow_visitor *visitor)
{
	fallow_visit_running(visitor, ((const struct generator *)object)->resumes_at);
}

static struct generator *keep_generator(void)
{
	return world_keep(ROOT, world_new(WORLD_CLASS(.name = "generator",
						      .fixed_size = sizeof(struct generator),
						      .trace = trace_generator),
					  0, FALLOW_SPACE_NON_MOVABLE));
}

static struct fallow_code *install_function(void)
{
	static const char body[KIB];
	struct fallow_code *code = fallow_code_install(
		fallow_heap_code_space(world.thread, NULL, NULL), body, sizeof(body), "f", NULL);

	ASSERT_NE(NULL, code);
	ASSERT_NE(NULL, fallow_allocate_code(world.thread, world.node, 0, code, 0));
	return code;
}

TEST_F(heap, code_lives_by_a_program_counter_that_is_stored_behind_the_marker)
{
	struct generator *generator = keep_generator();
	const struct fallow_code *code = install_function();
	const fallow_value owner = (fallow_value)code->owner;
	const struct fallow_ref weak = fallow_ref_add(world.thread, FALLOW_REF_WEAK, owner);

	store(last_node(), &last_node()->other, code->owner);
	cycles_enter(FALLOW_PHASE_MARKING);
	for (size_t i = 0; i < 6; i++)
		world_collect(FALLOW_COLLECT_YOUNG);
	generator->resumes_at = (const char *)code->start + 4;
	store(last_node(), &last_node()->other, NULL);
	cycles_run();
	EXPECT_EQ(owner, fallow_decode(world.thread, weak));
}

TEST_F(heap, dead_code_does_not_gather_beside_a_trace_callback)
{
	keep_generator();
	for (size_t i = 0; i < 600; i++) {
		store(last_node(), &last_node()->other, install_function()->owner);
		world_keep(ROOT + 1, NULL);
		if (i % 100 == 0)
			world_collect(FALLOW_COLLECT_YOUNG);
	}
	for (size_t steps = 0; world_space(FALLOW_SPACE_CODE).used_bytes > 300 * KIB; steps++) {
		ASSERT_GT(1000000, steps);
		cycles_step();
	}
}

TEST_F(heap, idle_time_ends_a_cycle)
{
	cycles_enter(FALLOW_PHASE_MARKING);
	while (cycles.phase != FALLOW_PHASE_IDLE)
		fallow_report_idle(world.thread, 10 * CYCLES_GOAL);
	EXPECT_EQ(CYCLES_NODES, list_check(0, 1));
}

TEST_F(heap, cycle_survives_tables_that_cannot_grow)
{
	fallow_inject(INJECT_MALLOC, 2, ENOMEM);
	for (size_t steps = 0; fallow_injected(INJECT_MALLOC) < 3; steps++) {
		ASSERT_GT(1000000, steps);
		cycles_step();
	}
	fallow_inject(INJECT_MALLOC, 0, 0);
	cycles_run();
	EXPECT_EQ(CYCLES_NODES, list_check(0, 1));
	fallow_verify(world.thread);
}

/* Rewrites a field of every @stride-th node of a list, which makes its page count as written. */
static void touch_list(size_t root, size_t stride, size_t most)
{
	size_t i = 0;

	for (struct node *node = world_root(root); node && i < most;
	     node = (struct node *)node->next) {
		if (i++ % stride == 0)
			*(volatile size_t *)&node->number = node->number;
	}
}

TEST(written_pages_are_walked_rightly_after_evacuation_has_run_out_of_room)
{
	const struct fallow_class *wide;

	cycles_open((struct fallow_heap_options){ .barrier_free = true });
	wide = WORLD_CLASS(.name = "wide", .fixed_size = 56, .fixed.strong = 6);
	for (size_t i = 0; i < 64 * MIB / SCALE / 56; i++) {
		struct node *node = world_new(wide, 0, FALLOW_SPACE_OLD);
		const size_t root = i % 9 ? ROOT + 1 : ROOT;

		node->next = world.roots[root];
		world_keep(root, node);
	}
	world_keep(ROOT + 1, NULL);
	cycles_enter(FALLOW_PHASE_EVACUATING);
	world_collect(FALLOW_COLLECT_YOUNG);
	touch_list(ROOT, 200, SIZE_MAX);
	world_keep(ROOT + 1, fallow_allocate_in(world.thread, world.bytes, 40 * MIB / SCALE,
						FALLOW_SPACE_OLD, FALLOW_ALLOCATE_TRY));
	while (cycles.phase == FALLOW_PHASE_EVACUATING)
		world_collect(FALLOW_COLLECT_YOUNG);
	for (size_t round = 0; round < 1000 / SCALE; round++) {
		list_grow(ROOT + 2, 1000, FALLOW_SPACE_YOUNG);
		world_collect(FALLOW_COLLECT_YOUNG);
		touch_list(ROOT + 2, 300, 1000);
	}
	EXPECT_EQ(1000 / SCALE * 1000, list_check(ROOT + 2, 1));
	fallow_verify(world.thread);
}

TEST_WITH(
	verifier_names_an_old_object_hidden_without_a_barrier, .env = { "FALLOW_VERIFY=on" },
	.signal = SIGABRT,
	.message =
		"fallow: concurrent marking has not reached the node at *, which the node at * refers to*")
{
	struct node *first, *last;

	cycles_open((struct fallow_heap_options){ .mark_threads = 1 });
	first = world_node(0, FALLOW_SPACE_NON_MOVABLE);
	store(last_node(), &last_node()->other, first);
	cycles_enter(FALLOW_PHASE_MARKING);
	first = world_keep(ROOT, world_node(0, FALLOW_SPACE_NON_MOVABLE));
	world_collect(FALLOW_COLLECT_YOUNG);
	last = last_node();
	first->other = last->other;
	store(last, &last->other, NULL);
	cycles_enter(FALLOW_PHASE_IDLE);
}

TEST_HARNESS_MAIN
