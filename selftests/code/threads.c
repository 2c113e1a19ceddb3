/* SPDX-License-Identifier: MIT */
/* Code goes on running while other threads install, patch, free and look up theirs. */
#include <stdatomic.h>

#include "selftests/code/support/space.h"

#define KEPT 512

FIXTURE_SPACE(busy);

static atomic_bool finished;
static struct fallow_code *_Atomic offered, *_Atomic running;
static _Atomic size_t calls;

/* Each function returns its own address. The writer frees none that is offered or running. */
static void *run_what_is_offered(void *unused)
{
	while (!finished) {
		struct fallow_code *code = offered;

		running = code;
		if (code != offered)
			continue;
		ASSERT_EQ(code->start, call(code));
		calls++;
	}
	return unused;
}

static struct fallow_code *add_own_address(struct fallow_code_scope *scope, size_t size)
{
	struct fallow_code *code = add(scope, size, 0);

	emit_constant(fallow_code_writable(scope, code), (uintptr_t)code->start);
	return code;
}

TEST_F_TIMEOUT(busy, one_thread_runs_while_another_installs_and_frees_100000, 120)
{
	static struct fallow_code *kept[KEPT];
	struct fallow_code_scope *scope = begin(0);
	size_t mappings, most = 0, slot = 0;
	pthread_t runner;

	offered = add_own_address(scope, EMIT_SIZE);
	end(scope);
	runner = process_start_thread(run_what_is_offered, NULL);
	ASSERT_TRUE(EVENTUALLY(calls));
	mappings = process_mappings();
	for (size_t count = 0, round = 0; count < 100000; round++) {
		scope = begin(0);
		for (size_t left = 1 + round % 16; left; left--, count++) {
			do {
				slot = (slot * 29 + 11) % KEPT;
			} while (kept[slot] == offered || kept[slot] == running);
			fallow_code_free(kept[slot]);
			kept[slot] = add_own_address(scope, EMIT_SIZE + count * 37 % 700);
		}
		end(scope);
		offered = kept[slot];
		if (round % 256 == 0)
			most = size_max(most, process_mappings());
	}
	finished = true;
	process_join_thread(runner);
	EXPECT_LE(most, mappings + 4 + SANITIZER_MAPPINGS);
}

static void *compile(void *number)
{
	struct fallow_code *codes[8] = { 0 };

	for (size_t i = 0; i < 1000; i++) {
		struct fallow_code **code = &codes[i % ARRAY_SIZE(codes)];

		fallow_code_free(*code);
		*code = install(EMIT_SIZE + i % 300, (uintptr_t)number + i);
		ASSERT_EQ((uintptr_t)number + i, call(*code));
	}
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		fallow_code_free(codes[i]);
	return NULL;
}

TEST_F(busy, compilers_share_a_space)
{
	pthread_t compilers[4];

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++)
		compilers[i] = process_start_thread(compile, (void *)(i << 32));
	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++)
		process_join_thread(compilers[i]);
	EXPECT_EQ(0, space_stats().committed_bytes);
}

static _Atomic uint64_t least, calls;

static void *see_each_patch(void *code)
{
	while (!finished) {
		const uint64_t published = least, seen = call(code);

		ASSERT_EQ(seen >> 32, (uint32_t)seen);
		ASSERT_GE((uint32_t)seen, published);
		calls++;
	}
	return NULL;
}

/* qemu goes on running the old instructions if they change while it is translating them. */
static void await_a_whole_call(void)
{
	for (const uint64_t before = calls; calls < before + 2;)
		usleep(10);
}

TEST_F(busy, patch_of_running_code_is_whole_and_shows_once_its_scope_ends)
{
	struct fallow_code *code = install(EMIT_SIZE, 0);
	pthread_t runner = process_start_thread(see_each_patch, code);

	await_a_whole_call();
	for (uint64_t i = 1; i <= 500; i++) {
		struct fallow_code_scope *scope = begin(0);
		const uint64_t value = i << 32 | i;
		const int result = fallow_code_patch(scope, code, EMIT_CONSTANT_OFFSET, &value,
						     sizeof(value), NULL);

		end(scope);
		ASSERT_EQ(variant->mode == FALLOW_CODE_MPROTECT ? -EBUSY : 0, result);
		least = result ? 0 : i;
		await_a_whole_call();
	}
	finished = true;
	process_join_thread(runner);
}

static struct fallow_code *sought;
static _Atomic size_t finds, misses;

static void look_up(int number HARNESS_UNUSED)
{
	finds++;
	misses += fallow_code_find((const char *)sought->start + 100) != sought;
}

static void *interrupt(void *victim)
{
	while (!finished) {
		pthread_kill(*(pthread_t *)victim, SIGUSR1);
		look_up(0);
		usleep(20);
	}
	return NULL;
}

TEST_F(busy, signal_handler_finds_code_while_blocks_and_spaces_come_and_go)
{
	pthread_t victim = pthread_self(), interrupter;

	sought = install(1000, 1);
	ASSERT_EQ(0, sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = look_up }, NULL));
	interrupter = process_start_thread(interrupt, &victim);
	for (size_t i = 0; i < 1000 || finds < 1000; i++) {
		fallow_code_free(install(EMIT_SIZE + i % 5000, i));
		if (i % 16 == 0)
			fallow_code_space_destroy(fallow_code_space_create(NULL, NULL));
	}
	finished = true;
	process_join_thread(interrupter);
	EXPECT_EQ(0, misses);
}

TEST_HARNESS_MAIN
