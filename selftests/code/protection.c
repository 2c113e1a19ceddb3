/* SPDX-License-Identifier: MIT */
/* No thread can write and run code at once, and patching keeps to that. */
#include <signal.h>
#include <stdatomic.h>
#include <unwind.h>

#include "base/kernel/inject.h"
#include "selftests/code/support/space.h"

FIXTURE_SPACE(guard);

TEST_F(guard, write_outside_a_scope_faults)
{
	struct fallow_code *code = install(EMIT_SIZE, 1);

	EXPECT_TRUE(write_faults(code->start));
	change(code, 2);
	fallow_code_free(install(EMIT_SIZE, 3));
	EXPECT_TRUE(write_faults(code->start));
	EXPECT_EQ(2, call(code));
}

static void *try_to_write(void *code)
{
	return (void *)(uintptr_t)write_faults(code);
}

static pthread_barrier_t meeting;

static void *try_to_write_later(void *code)
{
	pthread_barrier_wait(&meeting);
	return try_to_write(code);
}

static void *drop_rights_and_try_to_write(void *code)
{
	fallow_code_allow_reads();
	return try_to_write(code);
}

TEST_F(guard, another_threads_write_faults_during_a_scope)
{
	void *start = (void *)install(EMIT_SIZE, 1)->start;
	struct fallow_code_scope *scope;
	pthread_t other;

	ASSERT_EQ(0, pthread_barrier_init(&meeting, NULL, 2));
	other = process_start_thread(try_to_write_later, start);
	scope = begin(FALLOW_CODE_QUIESCENT);
	add(scope, EMIT_SIZE, 2);
	pthread_barrier_wait(&meeting);
	EXPECT_TRUE(process_join_thread(other));
	EXPECT_TRUE(process_join_thread(process_start_thread(drop_rights_and_try_to_write, start)));
	end(scope);
}

static atomic_bool finished;

static void *watch_mappings(void *unused)
{
	do {
		EXPECT_EQ(0, writable_and_executable_mappings());
	} while (!finished);
	return unused;
}

TEST_F(guard, no_mapping_is_ever_writable_and_executable)
{
	const pthread_t watcher = process_start_thread(watch_mappings, NULL);

	for (size_t i = 0; i < 1000; i++) {
		struct fallow_code *code = install(5000, i);

		change(code, i + 1);
		fallow_code_free(code);
	}
	finished = true;
	process_join_thread(watcher);
}

TEST_F(guard, published_code_is_patched_only_where_that_cannot_stop_a_thread)
{
	const bool is_strict = variant->mode == FALLOW_CODE_MPROTECT;
	const struct fallow_code *first = install(EMIT_SIZE, 1), *second = install(EMIT_SIZE, 2);
	struct fallow_code_scope *scope = begin(0);
	const uint64_t value = 3;

	EXPECT_EQ(64, (char *)second->start - (char *)first->start);
	EXPECT_EQ(is_strict ? -EBUSY : 0, fallow_code_patch(scope, first, EMIT_CONSTANT_OFFSET,
							    &value, sizeof(value), &error));
	end(scope);
	EXPECT_EQ(is_strict ? 1 : 3, call(first));
}

TEST_F(guard, quiescent_scope_fills_gaps_under_one_toggle)
{
	const struct fallow_code *first = install(EMIT_SIZE, 1), *added[10];
	const uint64_t toggles = space_stats().toggles;
	struct fallow_code_scope *scope = begin(FALLOW_CODE_QUIESCENT);

	for (size_t i = 0; i < ARRAY_SIZE(added); i++)
		added[i] = add(scope, EMIT_SIZE, i);
	end(scope);
	EXPECT_EQ(1, call(first));
	for (size_t i = 0; i < ARRAY_SIZE(added); i++)
		EXPECT_EQ(i, call(added[i]));
	EXPECT_EQ(geometry_page(), space_stats().committed_bytes);
	EXPECT_EQ(variant->mode == FALLOW_CODE_MPROTECT, space_stats().toggles - toggles);
}

static void install_one_at_a_time(void)
{
	static const struct fallow_code *codes[40000 / (1 + SANITIZER_MAPPINGS)];
	const size_t mappings = process_mappings();

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		codes[i] = install(100, i);
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		ASSERT_EQ(i, call(codes[i]));
	EXPECT_LE(space_stats().committed_bytes, ARRAY_SIZE(codes) * 128 + geometry_page());
	EXPECT_LE(process_mappings(), mappings + 200);
	EXPECT_TRUE(write_faults(codes[1]->start));
}

TEST_F_TIMEOUT(guard, functions_installed_one_at_a_time_share_pages, 120)
{
	install_one_at_a_time();
}

TEST_WITH(functions_share_pages_where_the_kernel_will_not_write_for_a_debugger, .timeout = 120)
{
	ASSERT_NE(NULL, SPACE_TRY(.mode = FALLOW_CODE_MPROTECT));
	fallow_inject(INJECT_PROC_MEM, 1, EACCES);
	install_one_at_a_time();
}

static _Unwind_Reason_Code note_generated_frame(struct _Unwind_Context *frame,
						void *unused HARNESS_UNUSED)
{
	finished |= fallow_code_find((const void *)_Unwind_GetIP(frame)) != NULL;
	return _URC_NO_REASON;
}

static void unwind(int number HARNESS_UNUSED)
{
	_Unwind_Backtrace(note_generated_frame, NULL);
}

static void raise_signal(void)
{
	raise(SIGUSR1);
}

/* An unwinder reads the instructions of a frame that it has no table for. */
TEST_F(guard, strangers_signal_handler_unwinds_into_generated_code)
{
	char bytes[EMIT_SIZE] = { 0 };
	const struct fallow_code *code;

	emit_caller(bytes);
	code = fallow_code_install(space, bytes, sizeof(bytes), NULL, &error);
	ASSERT_NE(NULL, code);
	ASSERT_EQ(0, sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = unwind }, NULL));
	emit_run(code->start, (uintptr_t)raise_signal);
	EXPECT_TRUE(finished);
}

static struct fallow_code *_Atomic late_code;

static void *read_when_there_is_code(void *unused)
{
	ASSERT_TRUE(EVENTUALLY(late_code));
	EXPECT_EQ(5, *(const uint64_t *)((const char *)late_code->start + EMIT_CONSTANT_OFFSET));
	EXPECT_TRUE(write_faults(late_code->start));
	return unused;
}

TEST(thread_older_than_the_first_space_can_read_code)
{
	const pthread_t older = process_start_thread(read_when_there_is_code, NULL);

	ASSERT_NE(NULL, SPACE_TRY());
	late_code = install(EMIT_SIZE, 5);
	process_join_thread(older);
}

TEST_HARNESS_MAIN
