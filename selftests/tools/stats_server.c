/* SPDX-License-Identifier: MIT */
/*
 * Looking at a process that Yama shields. A guest has Yama itself. Elsewhere a private mount stands in
 * for its setting, and a filter on the reader for its refusal.
 */
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/files/io.h"
#include "base/kernel/sys.h"
#include "dump/ask.h"
#include "dump/descriptor.h"
#include "dump/stats_client.h"
#include "region/adoption.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define HELD (32 * MIB)

static void set_scope(const char *scope)
{
	const int file = open("/proc/sys/kernel/yama/ptrace_scope", O_WRONLY | O_CREAT, 0644);

	ASSERT_EQ(0, io_write_all(file, scope, strlen(scope)));
	close(file);
}

static void shield(void)
{
	char map[64];

	process_read_file("/proc/self/uid_map", map, sizeof(map));
	if (prctl(PR_GET_SECCOMP) || !strstr(map, " 4294967295\n"))
		SKIP("there is no stats server under this machine's filter or in its user namespace");
	if (!harness_in_guest()) {
		if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
		    mount("none", "/proc/sys/kernel", "tmpfs", 0, NULL))
			SKIP("root may not have mounts of its own here");
		ASSERT_EQ(0, mkdir("/proc/sys/kernel/yama", 0755));
	}
	set_scope("1");
}

FIXTURE(shielded){};
FIXTURE_VARIANT(shielded){};
FIXTURE_VARIANT_ADD_WITH(shielded, yama, .user = USER_ROOT, .before_exec = shield,
			 .env = { "FALLOW_PAGER=thread" }){};

static void become(uid_t user, gid_t group)
{
	ASSERT_EQ(0, chmod(".", 0777));
	ASSERT_EQ(0, setresgid(group, group, group));
	ASSERT_EQ(0, setresuid(user, user, user));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
}

static void become_nobody(void)
{
	become(HARNESS_NOBODY, HARNESS_NOBODY);
}

static int ask(pid_t pid)
{
	char letter;

	return stats_client_fetch(pid, STATS_RELEASE, SPAN_OF(&letter));
}

static NOINLINE void grow(void)
{
	for (size_t i = 0; i < HELD / KIB; i++)
		ASSERT_NE(NULL, fallow_malloc(KIB));
	heap_await_mode(FALLOW_PAGER_THREAD);
	heap_settle_pager();
}

static bool has_server(void)
{
	pid_t helpers[PROCESS_HELPERS_MAX];
	bool is_found = false;

	for (size_t count = process_helpers(helpers); count--;) {
		char path[64], name[32];

		snprintf(path, sizeof(path), "/proc/self/task/%d/comm", helpers[count]);
		is_found |= !io_read_text(path, name, sizeof(name)) &&
			    !strcmp(name, STATS_SERVER_NAME "\n");
	}
	return is_found;
}

static void lose_the_right_to_read_parent(void)
{
	char byte = 0;
	const struct iovec place = { &byte, 1 };

	if (!harness_in_guest()) {
		filter_call(SYS_process_vm_readv, FILTER_REFUSE(EPERM), 0);
		filter_call(SYS_pread64, FILTER_REFUSE(EPERM), 0);
	}
	ASSERT_EQ(-EPERM, sys_call(SYS_process_vm_readv, getppid(), &place, 1, &place, 1, 0));
}

static void note_class(const struct fallow_usage *usage, void *found)
{
	if (usage->kind == FALLOW_USAGE_SIZE_CLASS && strcmp(usage->name, "1024") == 0)
		*(struct fallow_usage *)found = *usage;
}

static void expect_parents_figures(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };
	struct fallow_usage class = { 0 };

	lose_the_right_to_read_parent();
	ASSERT_EQ(0, fallow_inspect(getppid(), &stats, note_class, &class, NULL));
	EXPECT_EQ(heap_stats().live_bytes, stats.live_bytes);
	EXPECT_STREQ("FALLOW_PAGER is thread", stats.pager_reason);
	EXPECT_GE(class.live_bytes, HELD);
	EXPECT_GE(class.reserved_bytes, class.live_bytes);
}

static void expect_refusal(void)
{
	EXPECT_EQ(-EPERM, ask(getppid()));
}

static void grow_and_be_seen(void)
{
	grow();
	EXPECT_EQ(0, spawn_fork(expect_parents_figures));
}

TEST_F(shielded, own_user_gets_the_figures_of_a_process_and_of_its_child)
{
	become_nobody();
	grow_and_be_seen();
	EXPECT_EQ(0, spawn_fork(grow_and_be_seen));
}

static void trim_parent(void)
{
	lose_the_right_to_read_parent();
	EXPECT_EQ(0, fallow_cold_trim(getppid(), NULL));
}

TEST_F_WITH(shielded, trim_is_passed_on, .env = { "FALLOW_PAGER=uffd", "FALLOW_COLD=1h" })
{
	heap_grow(HEAP_PAGER_GROWTH, 0);
	if (!modes_faults_permitted() || !modes_moves_permitted())
		SKIP("the kernel gives this user no cold pages");
	ASSERT_TRUE(EVENTUALLY(fallow_cold_trim(0, NULL) == 0));
	become_nobody();
	heap_settle_pager();
	EXPECT_EQ(0, spawn_fork(trim_parent));
	EXPECT_EQ(2, adoption_control.trims_done);
}

static void expect_parents_profile(void)
{
	struct fallow_error error;
	char text[4096];

	lose_the_right_to_read_parent();
	if (fallow_profile_write(getppid(), "stacks", FALLOW_PROFILE_FOLDED, &error))
		FAIL("%s", error.message);
	process_read_file("stacks", text, sizeof(text));
	if (!strstr(text, ";grow "))
		FAIL("the profile has no stack that ends in grow: %s", text);
}

TEST_F_WITH(shielded, profile_is_given_too, .env = { "FALLOW_PROFILE=/dev/null" })
{
	become_nobody();
	grow();
	EXPECT_EQ(0, spawn_fork(expect_parents_profile));
}

static void ask_parent_for_a_window(void)
{
	lose_the_right_to_read_parent();
	EXPECT_EQ(0, fallow_profile_ask(getppid(), (struct window){ 7, 8192, false }, NULL));
	EXPECT_EQ(-EBUSY, fallow_profile_ask(getppid(), (struct window){ 8, 8192, false }, NULL));
}

static bool samples_after_a_slow_path(void)
{
	fallow_free(fallow_malloc(MIB));
	return profile_store.interval == 8192 && profile_store.window == 7;
}

TEST_F(shielded, request_for_a_window_is_passed_on)
{
	become_nobody();
	grow();
	EXPECT_EQ(0, spawn_fork(ask_parent_for_a_window));
	EXPECT_TRUE(EVENTUALLY(samples_after_a_slow_path()));
}

/* Returns a child that is nobody's, once its stats server is there. It lives as long as the test. */
static pid_t start_nobodys_process(void (*prepare)(void))
{
	int ends[2];
	pid_t child;
	char byte;

	ASSERT_EQ(0, pipe(ends));
	child = fork();
	if (!child) {
		prepare();
		grow();
		ASSERT_EQ(1, write(ends[1], "", 1));
		for (;;)
			pause();
	}
	close(ends[1]);
	ASSERT_EQ(1, read(ends[0], &byte, 1));
	return child;
}

static int ask_as(uid_t user, gid_t group, pid_t pid)
{
	const pid_t asker = fork();

	if (!asker) {
		become(user, group);
		_exit(-ask(pid));
	}
	return -spawn_wait(asker);
}

TEST_F(shielded, another_user_or_group_is_refused_and_so_is_all_once_the_scope_rises)
{
	const pid_t pid = start_nobodys_process(become_nobody);

	EXPECT_EQ(0, ask_as(HARNESS_NOBODY, HARNESS_NOBODY, pid));
	EXPECT_EQ(-EPERM, ask_as(HARNESS_NOBODY - 1, HARNESS_NOBODY, pid));
	EXPECT_EQ(-EPERM, ask_as(HARNESS_NOBODY, HARNESS_NOBODY - 1, pid));
	set_scope("2");
	EXPECT_EQ(-EPERM, ask_as(HARNESS_NOBODY, HARNESS_NOBODY, pid));
	kill(pid, SIGKILL);
}

static void become_nobody_with_capabilities(void)
{
	ASSERT_EQ(0, prctl(PR_SET_KEEPCAPS, 1));
	become_nobody();
}

TEST_F(shielded, process_with_capabilities_refuses_its_own_user)
{
	const pid_t pid = start_nobodys_process(become_nobody_with_capabilities);

	EXPECT_EQ(-EPERM, ask_as(HARNESS_NOBODY, HARNESS_NOBODY, pid));
	kill(pid, SIGKILL);
}

TEST_F(shielded, there_is_no_server_in_a_user_namespace)
{
	if (unshare(CLONE_NEWUSER))
		SKIP("user namespaces are not allowed here");
	grow();
	EXPECT_FALSE(has_server());
}

TEST_F(shielded, process_that_is_not_dumpable_refuses_its_own_user)
{
	become_nobody();
	grow_and_be_seen();
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 0));
	EXPECT_EQ(0, spawn_fork(expect_refusal));
}

TEST_F(shielded, there_is_no_server_where_none_is_needed)
{
	set_scope("0");
	grow();
	EXPECT_FALSE(has_server());
}

static void forbid_pipes(void)
{
	filter_call(SYS_pipe2, FILTER_KILL, 0);
}

TEST_F_WITH(shielded, there_is_no_server_under_a_filter, .before_exec = forbid_pipes)
{
	grow();
	EXPECT_FALSE(has_server());
}

static void expect_refusal_from_a_sandbox(void)
{
	if (unshare(CLONE_NEWUSER))
		SKIP("user namespaces are not allowed here");
	expect_refusal();
}

TEST_F(shielded, own_user_in_a_sandbox_is_refused)
{
	become_nobody();
	grow();
	EXPECT_EQ(0, spawn_fork(expect_refusal_from_a_sandbox));
}

TEST_F(shielded, filter_that_arrives_later_ends_the_server_and_not_the_process)
{
	become_nobody();
	grow();
	ASSERT_EQ(0, ask(getpid()));
	filter_call(SYS_pipe2, FILTER_KILL, SECCOMP_FILTER_FLAG_TSYNC);
	EXPECT_EQ(0, spawn_fork(expect_refusal));
	EXPECT_TRUE(EVENTUALLY(!has_server()));
}

TEST_F(shielded, thread_with_the_name_and_a_file_is_not_written_to)
{
	const int file = open("file", O_RDWR | O_CREAT, 0600);
	struct stat status;

	ASSERT_EQ(STATS_QUESTIONS, dup2(file, STATS_QUESTIONS));
	ASSERT_EQ(STATS_ANSWER, dup2(file, STATS_ANSWER));
	ASSERT_EQ(0, prctl(PR_SET_NAME, STATS_SERVER_NAME));
	EXPECT_EQ(0, spawn_fork(expect_refusal));
	ASSERT_EQ(0, fstat(file, &status));
	EXPECT_EQ(0, status.st_size);
}

/* The kernel refuses the pipes, so the stats server does not run. */
TEST_F(shielded, another_user_cannot_wake_the_server)
{
	const pid_t pid = start_nobodys_process(become_nobody);
	char pattern[64], before[4 * KIB], after[4 * KIB];
	size_t servers = 0;
	glob_t threads;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/status", pid);
	ASSERT_EQ(0, glob(pattern, 0, NULL, &threads));
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		if (io_read_text(threads.gl_pathv[i], before, sizeof(before)) ||
		    !strstr(before, STATS_SERVER_NAME))
			continue;
		servers++;
		EXPECT_EQ(-EPERM, ask_as(HARNESS_NOBODY - 1, HARNESS_NOBODY, pid));
		process_read_file(threads.gl_pathv[i], after, sizeof(after));
		EXPECT_STREQ(strstr(before, "voluntary_ctxt"), strstr(after, "voluntary_ctxt"));
	}
	EXPECT_EQ(1, servers);
	kill(pid, SIGKILL);
}

static void *ask_often(void *unused)
{
	for (int i = 0; i < 50; i++) {
		struct release release = { 0 };

		EXPECT_EQ(0, stats_client_fetch(getppid(), STATS_RELEASE, SPAN_OF(&release)));
		EXPECT_STREQ(FALLOW_VERSION, release.version);
		/* This one hangs up on a long answer. */
		close(stats_client_ask(getppid(), STATS_INSPECTION));
	}
	return unused;
}

static void ask_from_two_threads(void)
{
	const pthread_t other = process_start_thread(ask_often, NULL);

	ask_often(NULL);
	process_join_thread(other);
}

TEST_F(shielded, askers_at_once_each_get_their_own_answer)
{
	become_nobody();
	grow();
	EXPECT_EQ(0, spawn_fork(ask_from_two_threads));
}

static long do_nothing(void *unused HARNESS_UNUSED)
{
	return 0;
}

TEST_F_WITH(shielded, stats_server_outlasts_the_pager_and_a_change_of_privileges,
	    .env = { "FALLOW_RETURN_AFTER=1ms" })
{
	become_nobody();
	grow();
	ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) == 2));
	EXPECT_EQ(0, spawn_fork(expect_parents_figures));
	fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES, do_nothing, NULL);
	ASSERT_TRUE(EVENTUALLY(has_server()));
	EXPECT_EQ(0, spawn_fork(expect_parents_figures));
}

SUBPROGRAM(leave)
{
	become_nobody();
	grow();
	ASSERT_EQ(0, ask(getpid()));
	pthread_exit(NULL);
}

TEST_F(shielded, stats_server_does_not_keep_a_process_alive)
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "leave" }));
}

TEST_HARNESS_MAIN
