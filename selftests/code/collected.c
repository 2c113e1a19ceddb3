/* SPDX-License-Identifier: MIT */
/* Code objects: the collector frees dead code, keeps running code, and mends references in it. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "selftests/code/support/space.h"

struct function {
	struct fallow_object object;
	struct fallow_code *code; /* set if it has a reference at EMIT_CONSTANT_OFFSET */
};

struct number {
	struct fallow_object object;
	size_t value;
};

static struct fallow_heap *heap;
static struct fallow_thread *thread;
static struct fallow_class *function_class, *number_class;
static const void *frame_address;

static void trace_function(void *object, struct fallow_visitor *visitor)
{
	const struct function *function = object;

	if (function->code)
		fallow_visit_embedded(visitor, function->code, EMIT_CONSTANT_OFFSET);
}

static void visit_frames(struct fallow_visitor *visitor, void *data HARNESS_UNUSED)
{
	fallow_visit_running(visitor, frame_address);
}

static void refuse_to_run_out(struct fallow_thread *running HARNESS_UNUSED, size_t size,
			      enum fallow_space which, void *data HARNESS_UNUSED)
{
	FAIL("out of memory for %zu bytes in the %s space", size, fallow_space_name(which));
}

static void heap_open(enum fallow_code_mode mode, struct fallow_heap_options options)
{
	const struct fallow_code_options code = { .size = sizeof(code), .mode = mode };
	struct fallow_class_options layout = { .size = sizeof(layout),
					       .fixed_size = sizeof(struct number) };

	require_mode(mode);
	number_class = fallow_class_create(&layout, NULL);
	layout.trace = trace_function;
	function_class = fallow_class_create(&layout, NULL);
	options.size = sizeof(options);
	options.visit_roots = visit_frames;
	options.out_of_memory = refuse_to_run_out;
	ASSERT_NE(NULL, heap = fallow_heap_create(&options, NULL));
	ASSERT_NE(NULL, thread = fallow_attach(heap, NULL));
	ASSERT_NE(NULL, space = fallow_heap_code_space(thread, &code, NULL));
}

#define HEAP_OPEN(...) heap_open(variant->mode, (struct fallow_heap_options){ __VA_ARGS__ })

FIXTURE(jit){};
FIXTURE_CODE_MODES(jit);

FIXTURE_TEARDOWN(jit)
{
	if (thread)
		fallow_verify(thread);
	fallow_detach(thread);
	fallow_heap_destroy(heap);
}

static struct function *adopt(struct fallow_code *code)
{
	struct function *function = fallow_allocate_code(thread, function_class, 0, code, 0);

	ASSERT_NE(NULL, function);
	return function;
}

static size_t blocks_after(enum fallow_collection kind)
{
	ASSERT_EQ(0, fallow_collect(thread, kind));
	return space_stats().blocks;
}

TEST_F(jit, code_dies_with_its_object_and_not_before_it_has_one)
{
	struct fallow_space_stats stats = { .size = sizeof(stats) };
	struct fallow_code *kept, *unowned, *unpublished;
	struct fallow_code_scope *scope;

	HEAP_OPEN();
	fallow_handle(thread, (fallow_value)adopt(kept = install(100, 1)));
	EXPECT_EQ(FALLOW_SPACE_CODE, fallow_space_of(kept->owner));
	adopt(install(100, 2));
	unowned = install(100, 3);
	scope = begin(0);
	unpublished = add(scope, 100, 4);
	EXPECT_NULL(fallow_allocate_code(thread, function_class, 0, unpublished, 0));
	EXPECT_NULL(fallow_allocate_code(thread, function_class, 0, kept, 0));
	EXPECT_MATCH("*a published block*that has no object", fallow_last_error(thread)->message);
	EXPECT_EQ(4, blocks_after(FALLOW_COLLECT_YOUNG));
	EXPECT_EQ(3, blocks_after(FALLOW_COLLECT_FULL));
	end(scope);
	EXPECT_EQ(8, call(kept) + call(unowned) + call(unpublished));
	ASSERT_EQ(0, fallow_space_stats_read(thread, FALLOW_SPACE_CODE, &stats));
	EXPECT_EQ(3 * 128, stats.used_bytes);
	EXPECT_EQ(4 * 128, stats.allocated_bytes);
}

static uint64_t collect_and_count(void)
{
	return blocks_after(FALLOW_COLLECT_FULL);
}

static uint64_t report_frame_and_count(void)
{
	uint64_t blocks;

	frame_address = __builtin_return_address(0);
	blocks = collect_and_count();
	frame_address = NULL;
	return blocks;
}

/* The object's address stays out of the caller's frame. */
static NOINLINE const void *unreferenced_caller(void)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *code = add(scope, EMIT_SIZE, 0);

	emit_caller(fallow_code_writable(scope, code));
	end(scope);
	adopt(code);
	return code->start;
}

TEST_F(jit, reported_frame_keeps_its_code)
{
	HEAP_OPEN();
	EXPECT_EQ(1, emit_run(unreferenced_caller(), (uintptr_t)report_frame_and_count));
	EXPECT_EQ(0, collect_and_count());
}

TEST_F(jit, return_address_just_past_a_block_keeps_it)
{
	struct fallow_code *code;

	HEAP_OPEN();
	adopt(code = install(64, 1));
	frame_address = (const char *)code->start + 64;
	EXPECT_EQ(1, collect_and_count());
	frame_address = (const char *)code->start + 65;
	EXPECT_EQ(0, collect_and_count());
}

static NOINLINE void scrub_stack(void)
{
	char junk[16 * KIB];

	explicit_bzero(junk, sizeof(junk));
}

TEST_F(jit, scanned_stack_keeps_the_code_that_it_returns_to)
{
	const void *caller;

	HEAP_OPEN(.scan_stacks = true);
	caller = unreferenced_caller();
	scrub_stack();
	EXPECT_EQ(1, emit_run(caller, (uintptr_t)collect_and_count));
}

static void expect_references_to_follow(void)
{
	struct fallow_code *codes[50];
	size_t moves = 0;

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		struct function *function = adopt(codes[i] = install(EMIT_SIZE, 0));
		struct number *number;

		fallow_handle(thread, (fallow_value)function);
		function->code = codes[i];
		for (size_t litter = 0; litter < (getenv("FALLOW_STRESS") ? 1 : 3000); litter++)
			ASSERT_NE(NULL, number = fallow_allocate(thread, number_class));
		number->value = i;
		fallow_barrier(thread, function, &(fallow_value){ 0 }, (fallow_value)number);
		change(codes[i], (fallow_value)number);
	}
	for (enum fallow_collection kind = 0; kind <= FALLOW_COLLECT_FULL; kind++) {
		const uint64_t before = call(codes[ARRAY_SIZE(codes) - 1]);

		EXPECT_EQ(ARRAY_SIZE(codes), blocks_after(kind));
		moves += before != call(codes[ARRAY_SIZE(codes) - 1]);
		for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
			ASSERT_EQ(i, ((const struct number *)call(codes[i]))->value);
	}
	EXPECT_GT(moves, 0);
	EXPECT_TRUE(write_faults(codes[0]->start));
}

TEST_F_WITH(jit, references_in_code_follow_their_objects,
	    .env = { "FALLOW_VERIFY=on", "FALLOW_STRESS=3" })
{
	HEAP_OPEN();
	expect_references_to_follow();
}

TEST_F(jit, references_in_shared_code_follow_a_compaction)
{
	HEAP_OPEN(.is_shared = true);
	expect_references_to_follow();
}

TEST_F(jit, collection_inside_a_scope_sees_its_patches)
{
	struct fallow_code_scope *scope;
	struct fallow_code *code;
	struct number *number;

	HEAP_OPEN();
	fallow_handle(thread, (fallow_value)adopt(code = install(EMIT_SIZE, 0)));
	((struct function *)code->owner)->code = code;
	ASSERT_NE(NULL, number = fallow_allocate(thread, number_class));
	number->value = 77;
	scope = begin(FALLOW_CODE_QUIESCENT);
	fallow_barrier(thread, code->owner, &(fallow_value){ 0 }, (fallow_value)number);
	ASSERT_EQ(0, fallow_code_patch(scope, code, EMIT_CONSTANT_OFFSET, &number,
				       sizeof(fallow_value), NULL));
	blocks_after(FALLOW_COLLECT_YOUNG);
	end(scope);
	EXPECT_NE(number, call(code));
	EXPECT_EQ(77, ((const struct number *)call(code))->value);
}

TEST_F(jit, frame_in_another_heaps_code_is_left_to_that_heap)
{
	struct fallow_code *code;

	HEAP_OPEN();
	adopt(code = install(EMIT_SIZE, 1));
	frame_address = code->start;
	HEAP_OPEN();
	fallow_verify(thread);
	EXPECT_EQ(0, collect_and_count());
	EXPECT_EQ(1, call(code));
}

TEST_F(jit, raw_child_can_collect_whether_or_not_it_has_the_code)
{
	struct fallow_code *code;
	pid_t child;

	HEAP_OPEN();
	fallow_handle(thread, (fallow_value)adopt(code = install(EMIT_SIZE, 0)));
	((struct function *)code->owner)->code = code;
	child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child)
		_exit(-fallow_collect(thread, FALLOW_COLLECT_FULL));
	EXPECT_EQ(0, spawn_wait(child));
}

/* Returns whether there was room. */
static bool compile(bool keep)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *code = fallow_reserve_code(thread, scope, 16 * KIB, "compiled");

	end(scope);
	if (code && keep)
		fallow_handle(thread, (fallow_value)adopt(code));
	else if (code)
		adopt(code);
	return code;
}

TEST_F(jit, full_space_collects_and_then_fails_without_harming_the_heap)
{
	struct fallow_scope handles;
	size_t kept = 0;

	HEAP_OPEN();
	ASSERT_EQ(0, fallow_set_space_limit(thread, FALLOW_SPACE_CODE, 256 * KIB));
	for (size_t i = 0; i < 100; i++)
		ASSERT_TRUE(compile(false));
	handles = fallow_scope_open(thread);
	while (compile(true))
		kept++;
	EXPECT_EQ(16, kept);
	EXPECT_EQ(ENOMEM, fallow_last_error(thread)->code);
	EXPECT_MATCH("no room in the code space*limit is 262144*",
		     fallow_last_error(thread)->message);
	EXPECT_NE(NULL, fallow_allocate(thread, number_class));
	fallow_scope_close(thread, handles);
	EXPECT_TRUE(compile(false));
}

static void *compile_garbage(void *unused)
{
	struct fallow_thread *own = fallow_attach(heap, NULL);

	for (size_t i = 0; i < 2000; i++) {
		struct fallow_code_scope *scope = begin(0);
		struct fallow_code *code = fallow_reserve_code(own, scope, 16 * KIB, NULL);

		end(scope);
		ASSERT_NE(NULL, code);
		ASSERT_NE(NULL, fallow_allocate_code(own, function_class, 0, code, 0));
	}
	fallow_detach(own);
	return unused;
}

TEST_F(jit, two_threads_are_not_refused_while_the_space_is_dead)
{
	pthread_t other;

	HEAP_OPEN(.is_shared = true);
	ASSERT_EQ(0, fallow_set_space_limit(thread, FALLOW_SPACE_CODE, 256 * KIB));
	fallow_detach(thread);
	thread = NULL;
	other = process_start_thread(compile_garbage, NULL);
	compile_garbage(NULL);
	process_join_thread(other);
}

TEST_F(jit, block_that_is_refused_at_first_fits_after_the_collection)
{
	struct fallow_code_scope *scope;
	size_t range;

	HEAP_OPEN();
	range = space_stats().range_bytes;
	ASSERT_EQ(0, fallow_set_space_limit(thread, FALLOW_SPACE_CODE, range / 16 * 9));
	adopt(install(MIB, 1));
	scope = begin(0);
	EXPECT_NE(NULL, fallow_reserve_code(thread, scope, range / 16 * 9, NULL));
	end(scope);
}

TEST_F(jit, dead_code_brings_collections_on_without_a_limit)
{
	HEAP_OPEN();
	for (size_t i = 0; i < 200; i++)
		adopt(install(256 * KIB, i));
	EXPECT_LT(space_stats().blocks, 150);
}

static struct fallow_code *_Atomic finished_code;
static atomic_bool has_enough;

static void *compile_unattached(void *unused)
{
	static char bytes[16 * KIB];

	emit_constant(bytes, 7);
	while (!has_enough) {
		if (!finished_code)
			finished_code =
				fallow_code_install(space, bytes, sizeof(bytes), NULL, NULL);
		sched_yield();
	}
	return unused;
}

TEST_F(jit, compiler_thread_needs_no_attachment_and_its_refusal_brings_a_collection)
{
	pthread_t compiler;

	HEAP_OPEN();
	ASSERT_EQ(0, fallow_set_space_limit(thread, FALLOW_SPACE_CODE, 256 * KIB));
	compiler = process_start_thread(compile_unattached, NULL);
	for (size_t count = 0; count < 100; sched_yield()) {
		struct fallow_code *code = finished_code;

		fallow_safepoint(thread);
		if (!code)
			continue;
		ASSERT_EQ(7, call(code));
		adopt(code);
		finished_code = NULL;
		count++;
	}
	has_enough = true;
	process_join_thread(compiler);
}

TEST_F_ABORT(jit, freeing_an_objects_code_aborts, "belongs to an object")
{
	struct fallow_code *code;

	HEAP_OPEN();
	adopt(code = install(EMIT_SIZE, 1));
	fallow_code_free(code);
}

TEST_HARNESS_MAIN
