/* SPDX-License-Identifier: MIT */
/* Each coroutine has handles, frames and a stack of its own. */
#include <ucontext.h>

#include "selftests/refs/support/hidden.h"

#define TURNS 4

struct coroutine {
	ucontext_t machine;
	struct fallow_context *context;
	char stack[256 * KIB];
};

static struct coroutine coroutines[3], *running;
static ucontext_t scheduler;
static enum fallow_collection kind;
static size_t finished;

static void start(struct coroutine *coroutine, void (*body)(void))
{
	ASSERT_EQ(0, getcontext(&coroutine->machine));
	coroutine->machine.uc_stack.ss_sp = coroutine->stack;
	coroutine->machine.uc_stack.ss_size = sizeof(coroutine->stack);
	makecontext(&coroutine->machine, body, 0);
	coroutine->context =
		fallow_context_create(thread, coroutine->stack, sizeof(coroutine->stack));
	ASSERT_NE(NULL, coroutine->context);
}

static void resume(struct coroutine *coroutine)
{
	running = coroutine;
	ASSERT_NULL(fallow_context_switch(thread, coroutine->context));
	ASSERT_EQ(0, swapcontext(&scheduler, &coroutine->machine));
}

static void yield(void)
{
	ASSERT_EQ(running->context, fallow_context_switch(thread, NULL));
	ASSERT_EQ(0, swapcontext(&running->machine, &scheduler));
}

static void finish(void)
{
	finished++;
	yield();
}

/* Runs @body in every coroutine, by turns, with collections in between. */
static void run_all(void (*body)(void))
{
	for (size_t i = 0; i < ARRAY_SIZE(coroutines); i++)
		start(&coroutines[i], body);
	for (size_t turn = 0; turn <= TURNS; turn++) {
		for (size_t i = 0; i < ARRAY_SIZE(coroutines); i++) {
			resume(&coroutines[i]);
			collect(kind);
		}
	}
	EXPECT_EQ(ARRAY_SIZE(coroutines), finished);
}

FIXTURE_COLLECTIONS(precise, false);

static void keep_in_references(void)
{
	const size_t base = (size_t)(running - coroutines) * MANY;

	for (size_t turn = 0; turn < TURNS; turn++) {
		const struct fallow_scope scope = fallow_scope_open(thread);
		struct fallow_ref refs[600];

		ASSERT_EQ(0, fallow_frame_push(thread));
		for (size_t i = 0; i < ARRAY_SIZE(refs); i++)
			refs[i] = refer(i % 2 ? FALLOW_REF_LOCAL : FALLOW_REF_HANDLE,
					cell_new(base + i));
		churn(turn % 2);
		yield();
		for (size_t i = 0; i < ARRAY_SIZE(refs); i++)
			ASSERT_EQ(base + i, id_at(refs[i]));
		fallow_frame_pop(thread);
		fallow_scope_close(thread, scope);
	}
	finish();
}

TEST_F(precise, scopes_and_frames_of_coroutines_interleave)
{
	const struct fallow_ref own = refer(FALLOW_REF_HANDLE, cell_new(1));

	kind = variant->kind;
	run_all(keep_in_references);
	EXPECT_EQ(1, id_at(own));
}

static struct fallow_ref watched;

static void keep_one_handle(void)
{
	const struct fallow_ref handle = refer(FALLOW_REF_HANDLE, cell_new(5));

	watched = watch(object_of(handle));
	yield();
	EXPECT_EQ(5, id_at(handle));
	finish();
}

TEST_F(precise, context_is_a_root_until_it_is_destroyed)
{
	start(coroutines, keep_one_handle);
	resume(coroutines);
	collect(variant->kind);
	collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(5, id_at(watched));
	fallow_context_destroy(thread, coroutines->context);
	collect(FALLOW_COLLECT_OLD);
	EXPECT_TRUE(has_died(watched));
}

TEST_F(precise, context_outlasts_a_detach)
{
	start(coroutines, keep_one_handle);
	resume(coroutines);
	fallow_detach(thread);
	thread = fallow_attach(heap, NULL);
	ASSERT_NE(NULL, thread);
	collect(variant->kind);
	resume(coroutines);
	EXPECT_EQ(1, finished);
}

FIXTURE_COLLECTIONS(scanned, true);

static void keep_on_the_stack(void)
{
	for (size_t turn = 0; turn < TURNS; turn++) {
		const struct hidden first = hidden_new(FALLOW_SPACE_YOUNG, 4);
		const struct hidden second = hidden_new(FALLOW_SPACE_YOUNG, 5);
		volatile uintptr_t in_memory = hidden_reveal(first, 8);
		uintptr_t in_register = hidden_reveal(second, 8);

		if (turn % 2)
			collect(kind);
		yield();
		__asm__ volatile("" : : "r"(in_register), "r"(in_memory));
		hidden_expect_in_place(first);
		hidden_expect_in_place(second);
	}
	finish();
}

TEST_F(scanned, stacks_of_running_and_suspended_coroutines_pin_objects)
{
	kind = variant->kind;
	run_all(keep_on_the_stack);
}

static volatile uintptr_t *mailbox;

static void deliver(void)
{
	struct hidden hidden;

	collect(kind);
	hidden = hidden_new(FALLOW_SPACE_YOUNG, 4);
	*mailbox = hidden_reveal(hidden, 0);
	collect(kind);
	hidden_expect_in_place(hidden);
	finish();
}

TEST_F(scanned, pointer_written_into_a_suspended_stack_pins_its_object)
{
	volatile uintptr_t result = 0;

	kind = variant->kind;
	mailbox = &result;
	start(coroutines, deliver);
	resume(coroutines);
	mailbox = NULL;
	EXPECT_EQ(1, finished);
}

static void collect_now(void)
{
	collect(FALLOW_COLLECT_YOUNG);
}

TEST_WITH(collecting_on_an_undeclared_stack_aborts, .signal = SIGABRT,
	  .message = "fallow: *not on its context's stack*")
{
	world_open(true);
	start(coroutines, collect_now);
	swapcontext(&scheduler, &coroutines->machine);
}

TEST_HARNESS_MAIN
