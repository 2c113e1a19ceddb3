// SPDX-License-Identifier: MIT
/* A thread on a stack that the collector was never told of loses nothing, on that stack or on its own. */
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/data/span.h"
#include "selftests/harness/filter.h"
#include "selftests/libgc/support/watch.h"

#include <fallow/malloc.h>

#define STACK_SIZE (256 * KIB)

enum place {
	PLACE_MAPPED_ABOVE,
	PLACE_MAPPED_BELOW,
	PLACE_SPLIT,
	PLACE_MALLOC,
	PLACE_FALLOW_MALLOC,
	PLACE_COLLECTED,
	PLACE_LOCAL,
};

FIXTURE(foreign){};

FIXTURE_VARIANT(foreign)
{
	enum place place;
};

#define PLACE_ADD(name, place, filter)                                   \
	FIXTURE_VARIANT_ADD_WITH(foreign, name, .before_exec = (filter)) \
	{                                                                \
		(place)                                                  \
	}

PLACE_ADD(above, PLACE_MAPPED_ABOVE, NULL);
PLACE_ADD(below, PLACE_MAPPED_BELOW, NULL);
PLACE_ADD(filtered, PLACE_MAPPED_BELOW, filter_like_docker);
PLACE_ADD(split, PLACE_SPLIT, NULL);
PLACE_ADD(split_and_filtered, PLACE_SPLIT, filter_like_docker);
PLACE_ADD(malloc, PLACE_MALLOC, NULL);
PLACE_ADD(fallow_malloc, PLACE_FALLOW_MALLOC, NULL);
PLACE_ADD(collected, PLACE_COLLECTED, NULL);
PLACE_ADD(local, PLACE_LOCAL, NULL);

/* A stack, a guard, the second thread's own stack, a hole, a stack and a guard. */
enum part {
	PART_BELOW,
	PART_OWN = 2 + PART_BELOW,
	PART_OWN_END = PART_OWN + 4,
	PART_ABOVE,
	PART_COUNT = PART_ABOVE + 2
};

static char *area;
static enum place place;
static int stack_flags;
static _Atomic bool has_arrived, is_over;
static void (*at_depth)(void);

static char *part(enum part which)
{
	return area + which * STACK_SIZE;
}

FIXTURE_SETUP(foreign)
{
	place = variant->place;
	area = mmap(NULL, PART_COUNT * STACK_SIZE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, area);
	ASSERT_EQ(0, mprotect(part(PART_BELOW + 1), STACK_SIZE, PROT_NONE));
	ASSERT_EQ(0, mprotect(part(PART_ABOVE + 1), STACK_SIZE, PROT_NONE));
	GC_INIT();
	ASSERT_EQ(0, munmap(part(PART_OWN_END), STACK_SIZE));
}

static char *make_stack(char *local)
{
	switch (place) {
	case PLACE_MAPPED_ABOVE:
		return part(PART_ABOVE);
	case PLACE_SPLIT:
		ASSERT_EQ(0, madvise(part(PART_BELOW) + STACK_SIZE - 64 * KIB, 64 * KIB,
				     MADV_DONTDUMP));
		return part(PART_BELOW);
	case PLACE_MALLOC:
		return malloc(STACK_SIZE);
	case PLACE_FALLOW_MALLOC:
		return fallow_malloc(STACK_SIZE);
	case PLACE_COLLECTED:
		return GC_malloc_atomic(STACK_SIZE);
	case PLACE_LOCAL:
		return local;
	default:
		return part(PART_BELOW);
	}
}

static NOINLINE void descend(void)
{
	char filler[80 * KIB];

	explicit_bzero(filler, sizeof(filler));
	at_depth();
	GC_reachable_here(filler);
}

static void hold_and_descend(void)
{
	void *slots[CROWD];

	watch_fill(slots, CROWD);
	descend();
	GC_reachable_here(slots);
}

/* The contexts are where nothing is scanned. */
static NOINLINE void visit_coroutine(char *stack)
{
	ucontext_t *contexts = mmap(NULL, 2 * sizeof(ucontext_t), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	void *slots[CROWD];

	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	contexts[1].uc_link = &contexts[0];
	makecontext(&contexts[1], hold_and_descend, 0);
	watch_fill(slots, CROWD);
	swapcontext(&contexts[0], &contexts[1]);
	GC_reachable_here(slots);
}

static void handle(int number)
{
	(void)number;
	hold_and_descend();
}

static NOINLINE void visit_handler(char *stack)
{
	const struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK };
	void *slots[CROWD];

	ASSERT_EQ(0, sigaltstack(&(stack_t){ .ss_sp = stack,
					     .ss_flags = stack_flags,
					     .ss_size = STACK_SIZE },
				 NULL));
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	watch_fill(slots, CROWD);
	ASSERT_EQ(0, raise(SIGUSR1));
	ASSERT_EQ(0, sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL));
	GC_reachable_here(slots);
}

static void (*visit)(char *stack);

static void *run(void *unused)
{
	char local[STACK_SIZE];

	visit(make_stack(local));
	GC_reachable_here(local);
	return unused;
}

static void expect_both_stacks_to_keep(void)
{
	for (int i = 0; i < 3; i++)
		EXPECT_ALL_LIVE(2 * CROWD);
}

static void wait_to_be_stopped(void)
{
	watch_wipe_stack();
	for (has_arrived = true; !is_over;)
		usleep(1000);
}

static void collect_there(void (*way)(char *stack))
{
	visit = way;
	at_depth = expect_both_stacks_to_keep;
	run(NULL);
}

static void collect_from_outside(void (*way)(char *stack))
{
	pthread_attr_t attributes;
	pthread_t thread;

	visit = way;
	at_depth = wait_to_be_stopped;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, part(PART_OWN), (PART_OWN_END - PART_OWN) * STACK_SIZE);
	ASSERT_EQ(0, pthread_create(&thread, &attributes, run, NULL));
	ASSERT_TRUE(EVENTUALLY(has_arrived));
	expect_both_stacks_to_keep();
	is_over = true;
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F(foreign, main_thread_collects_on_a_coroutine)
{
	collect_there(visit_coroutine);
}

TEST_F(foreign, main_thread_collects_in_a_handler)
{
	collect_there(visit_handler);
}

TEST_F(foreign, thread_is_stopped_on_a_coroutine)
{
	collect_from_outside(visit_coroutine);
}

TEST_F(foreign, thread_is_stopped_in_a_handler)
{
	collect_from_outside(visit_handler);
}

static void (*after_signal)(void);

static void take_signal_on_another_stack(void)
{
	at_depth = after_signal;
	visit_handler(malloc(STACK_SIZE));
}

static void expect_three_stacks_to_keep(void)
{
	EXPECT_ALL_LIVE(4 * CROWD);
}

TEST_F(foreign, handler_interrupts_a_coroutine)
{
	visit = visit_coroutine;
	at_depth = take_signal_on_another_stack;
	after_signal = expect_three_stacks_to_keep;
	run(NULL);
}

/* SS_AUTODISARM: the kernel forgets the stack while the handler runs. */
TEST_F(foreign, handler_has_disarmed_its_stack)
{
	stack_flags = INT_MIN;
	collect_there(visit_handler);
}

static NOINLINE void collect_from_deep_down(void)
{
	char filler[2 * MIB];

	explicit_bzero(filler, sizeof(filler));
	EXPECT_ALL_LIVE(CROWD);
	GC_reachable_here(filler);
}

TEST(own_stack_is_scanned_with_no_probe)
{
	at_depth = collect_from_deep_down;
	GC_INIT();
	filter_call(SYS_mremap, SECCOMP_RET_ERRNO | ENOSYS, 0);
	hold_and_descend();
}

TEST(bottom_may_lie_among_the_arguments)
{
	char *name = (char *)getauxval(AT_EXECFN);
	void **slot = (void **)address_up(name, sizeof(void *));

	GC_set_stackbottom(NULL, &(struct GC_stack_base){ slot + 1 });
	GC_INIT();
	*slot = GC_malloc(CROWD * sizeof(void *));
	watch_fill(*slot, CROWD);
	EXPECT_ALL_LIVE(CROWD);
}

TEST_WITH(collector_starts_and_finds_its_stack_without_proc, .user = USER_ROOT)
{
	ASSERT_EQ(0, chroot("."));
	place = PLACE_MALLOC;
	collect_there(visit_coroutine);
}

TEST_HARNESS_MAIN
