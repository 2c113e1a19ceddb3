/* SPDX-License-Identifier: MIT */
/* After a fork, neither process can change the other's code. */
#include <stdatomic.h>
#include <sys/syscall.h>

#include "base/kernel/inject.h"
#include "selftests/code/support/space.h"

FIXTURE_SPACE(forked);

static struct fallow_code *code;
static int to_child[2];

static void signal_child(void)
{
	ASSERT_EQ(1, write(to_child[1], "", 1));
}

static void await_parent(void)
{
	ASSERT_EQ(1, read(to_child[0], (char[1]){ 0 }, 1));
}

static void change_everything(void)
{
	EXPECT_EQ(1, call(code));
	change(code, 2);
	EXPECT_EQ(2, call(code));
	EXPECT_TRUE(write_faults(code->start));
	EXPECT_EQ(3, call(install(5 * geometry_page(), 3)));
	fallow_code_free(code);
}

static void change_everything_in_a_grandchild_too(void)
{
	EXPECT_EQ(0, spawn_fork(change_everything));
	change_everything();
}

TEST_F(forked, child_changes_only_its_own_code)
{
	size_t mappings;

	code = install(EMIT_SIZE, 1);
	mappings = process_mappings();
	EXPECT_EQ(0, spawn_fork(change_everything_in_a_grandchild_too));
	EXPECT_EQ(mappings, process_mappings());
	EXPECT_EQ(1, call(code));
	EXPECT_EQ(4, call(install(5 * geometry_page(), 4)));
	EXPECT_TRUE(variant->may_copy == !!space_stats().copied_bytes);
	EXPECT_TRUE(!variant->may_copy || !space_stats().toggles);
}

TEST_F(forked, parent_changes_only_its_own_code)
{
	pid_t child;

	code = install(EMIT_SIZE, 1);
	ASSERT_EQ(0, pipe(to_child));
	child = fork();
	if (!child) {
		await_parent();
		_exit((int)call(code));
	}
	change_everything();
	signal_child();
	EXPECT_EQ(1, spawn_wait(child));
}

static struct fallow_code_scope *open_scope;

static void finish_the_scope(void)
{
	emit_constant(fallow_code_writable(open_scope, code), 2);
	end(open_scope);
	EXPECT_EQ(2, call(code));
}

TEST_F(forked, open_scope_goes_on_in_both)
{
	open_scope = begin(0);
	code = add(open_scope, EMIT_SIZE, 1);
	EXPECT_EQ(0, spawn_fork(finish_the_scope));
	end(open_scope);
	EXPECT_EQ(1, call(code));
}

static atomic_bool finished;

static void *churn(void *unused)
{
	while (!finished)
		fallow_code_free(install(1000, 5));
	return unused;
}

static void change_everything_and_destroy(void)
{
	change_everything();
	fallow_code_space_destroy(space);
}

TEST_F(forked, child_of_a_busy_process_can_use_the_space)
{
	pthread_t compiler;

	code = install(EMIT_SIZE, 1);
	compiler = process_start_thread(churn, NULL);
	for (size_t i = 0; i < 30; i++)
		ASSERT_EQ(0, spawn_fork(change_everything_and_destroy));
	finished = true;
	process_join_thread(compiler);
}

static pid_t raw_fork(void)
{
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void expect_loss(const char *cause)
{
	EXPECT_NULL(fallow_code_begin(space, 0, &error));
	EXPECT_EQ(ENOTRECOVERABLE, error.code);
	EXPECT_MATCH(cause, error.message);
	ASSERT_NE(SIG_ERR, signal(SIGSEGV, SIG_DFL));
	call(code);
}

TEST_F(forked, raw_child_has_its_own_code_or_none)
{
	pid_t child;

	code = install(EMIT_SIZE, 1);
	child = raw_fork();
	if (!child) {
		if (variant->mode != FALLOW_CODE_MPROTECT)
			expect_loss("*raw fork*");
		change_everything();
		_exit(0);
	}
	EXPECT_EQ(variant->mode != FALLOW_CODE_MPROTECT ? -SIGSEGV : 0, spawn_wait(child));
	EXPECT_EQ(1, call(code));
	EXPECT_EQ(4, call(install(5 * geometry_page(), 4)));
}

TEST_F(forked, code_is_installed_after_the_host_closes_descriptors_that_a_child_holds)
{
	pid_t child;

	code = install(EMIT_SIZE, 1);
	child = raw_fork();
	if (!child)
		_exit(pause());
	for (int number = 3; number < 64; number++)
		close(number);
	for (uint64_t i = 0; i < 10; i++)
		EXPECT_EQ(i, call(install(2 * geometry_page(), i)));
	change_everything();
	ASSERT_EQ(0, kill(child, SIGKILL));
	EXPECT_EQ(-SIGKILL, spawn_wait(child));
}

static void find_no_code(void)
{
	expect_loss("*no memory to copy*");
}

TEST_WITH(child_that_cannot_get_a_copy_is_told_and_shares_nothing,
	  .message = "fallow: this child cannot run the code at *")
{
	ASSERT_NE(NULL, SPACE_TRY(.mode = FALLOW_CODE_DUAL));
	code = install(EMIT_SIZE, 1);
	fallow_inject(INJECT_MMAP, 1, ENOMEM);
	EXPECT_EQ(-SIGSEGV, spawn_fork(find_no_code));
	EXPECT_EQ(1, call(code));
}

TEST_HARNESS_MAIN
