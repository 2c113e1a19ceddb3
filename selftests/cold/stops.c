/* SPDX-License-Identifier: MIT */
/* Cold pages are served while the process is stopped, by a proxy that has its privileges and ends with it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fallow/privilege.h>

#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

#define STOPS 20

static char *block;
static int ready[2];

/* Of the process @host, which may have several threads; or 0. */
static pid_t proxy_of(pid_t host)
{
	DIR *const processes = opendir("/proc");
	pid_t proxy = 0;

	ASSERT_NE(NULL, processes);
	for (const struct dirent *entry; !proxy && (entry = readdir(processes));) {
		char path[300], text[256] = "", wanted[64];
		int fd;

		snprintf(path, sizeof(path), "/proc/%s/stat", entry->d_name);
		snprintf(wanted, sizeof(wanted), " (fallow-cold) Z %d ", host);
		fd = open(path, O_RDONLY | O_CLOEXEC);
		if (read(fd, text, sizeof(text) - 1) > 0 && strstr(text, wanted))
			proxy = (pid_t)strtol(text, NULL, 10);
		close(fd);
	}
	closedir(processes);
	return proxy;
}

static pid_t await_proxy(pid_t host)
{
	pid_t proxy;

	ASSERT_TRUE(EVENTUALLY((proxy = proxy_of(host))));
	return proxy;
}

static unsigned long long status_of(pid_t process, const char *label, int base)
{
	char path[64], text[4096];

	snprintf(path, sizeof(path), "/proc/%d/status", process);
	process_read_file(path, text, sizeof(text));
	ASSERT_NE(NULL, strstr(text, label));
	return strtoull(strstr(text, label) + strlen(label), NULL, base);
}

FIXTURE(proxied){};
FIXTURE_STORES(proxied);

FIXTURE_SETUP(proxied)
{
	if (prctl(PR_GET_SECCOMP))
		SKIP("under a filter there is no proxy");
	ASSERT_EQ(0, pipe(ready));
	block = chill_block(1);
}

/* The child has a proxy by the time that this returns. */
static pid_t start_child(void (*body)(void))
{
	const pid_t child = fork();
	char byte;

	ASSERT_LE(0, child);
	if (!child) {
		await_proxy(getpid());
		ASSERT_EQ(1, write(ready[1], "", 1));
		body();
		_exit(0);
	}
	ASSERT_EQ(1, read(ready[0], &byte, 1));
	return child;
}

static void end_child(pid_t child)
{
	ASSERT_EQ(0, kill(child, SIGKILL));
	EXPECT_EQ(-SIGKILL, spawn_wait(child));
}

static void *write_cold_pages(void *unused)
{
	const int file = memfd_create("copy", MFD_CLOEXEC);

	while (write(ready[1], "", 1) == 1 && pwrite(file, block, CHILL_SIZE, 0) == CHILL_SIZE)
		chill(block);
	return unused;
}

/* The main thread would be the one to take the signal. */
static void write_on_another_thread(void)
{
	ASSERT_EQ(0, setpgid(0, 0));
	process_join_thread(process_start_thread(write_cold_pages, NULL));
}

TEST_F(proxied, stop_completes_while_a_call_awaits_pages)
{
	const pid_t child = start_child(write_on_another_thread);

	for (size_t i = 0; i < STOPS; i++) {
		char byte;
		int status;

		ASSERT_EQ(1, read(ready[0], &byte, 1));
		usleep(200);
		ASSERT_EQ(0, kill(-child, SIGSTOP));
		ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
		ASSERT_TRUE(WIFSTOPPED(status));
		ASSERT_EQ(0, kill(child, SIGCONT));
	}
	end_child(child);
}

static void wait_for_ever(void)
{
	for (;;)
		pause();
}

TEST_F(proxied, stopped_process_can_be_read)
{
	const pid_t child = start_child(wait_for_ever);
	const struct iovec here = { chill_warm_block(2), CHILL_SIZE },
			   there = { block, CHILL_SIZE };

	ASSERT_EQ(0, kill(child, SIGSTOP));
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	EXPECT_EQ(CHILL_SIZE, process_vm_readv(child, &here, 1, &there, 1, 0));
	EXPECT_TRUE(pattern_holds(here.iov_base, CHILL_SIZE, 1));
	end_child(child);
}

TEST_F(proxied, host_cannot_wait_for_it_and_tools_do_not_count_it)
{
	char path[64], text[128];

	snprintf(path, sizeof(path), "/proc/%d/statm", await_proxy(getpid()));
	process_read_file(path, text, sizeof(text));
	EXPECT_MATCH("0 0 *", text);
	EXPECT_EQ(-1, wait(NULL));
	EXPECT_EQ(ECHILD, errno);
}

TEST_F(proxied, wait_for_every_kind_of_child_ends)
{
	await_proxy(getpid());
	EXPECT_EQ(-1, waitpid(-1, NULL, __WALL));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

TEST_F(proxied, it_gives_up_root_with_the_host)
{
	const pid_t before = await_proxy(getpid());

	ASSERT_EQ(0, setuid(HARNESS_NOBODY));
	EXPECT_TRUE(kill(before, 0) && errno == ESRCH);
	EXPECT_EQ(HARNESS_NOBODY, status_of(await_proxy(getpid()), "Uid:", 10));
	EXPECT_EQ(0, status_of(await_proxy(getpid()), "CapPrm:", 16));
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
}

static long find_proxy(void *unused HARNESS_UNUSED)
{
	return proxy_of(getpid());
}

TEST_F(proxied, it_leaves_with_the_threads)
{
	await_proxy(getpid());
	EXPECT_EQ(0, fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES, find_proxy, NULL));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

TEST_F(proxied, it_is_replaced_when_a_limit_changes)
{
	const pid_t before = await_proxy(getpid());

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, 100 }));
	EXPECT_TRUE(EVENTUALLY(await_proxy(getpid()) != before));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

static void read_when_told(void)
{
	raise(SIGSTOP);
	ASSERT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

TEST_F(proxied, killing_it_never_gives_wrong_bytes_or_a_hang)
{
	const pid_t child = start_child(read_when_told);
	int status;

	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	ASSERT_EQ(0, kill(await_proxy(child), SIGKILL));
	ASSERT_EQ(0, kill(child, SIGCONT));
	status = spawn_wait(child);
	/* The host goes on only if the proxy was at rest. */
	EXPECT_TRUE(status == 0 || status == -SIGABRT);
}

static void expect_to_inherit(pid_t proxy)
{
	int status;

	ASSERT_EQ(proxy, waitpid(proxy, &status, __WALL));
	EXPECT_EQ(0, status);
}

/* Some supervisors take any other status of an orphan for a crash. */
TEST_F(proxied, it_exits_with_0_when_the_host_is_killed)
{
	const pid_t child = start_child(wait_for_ever), proxy = await_proxy(child);

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	end_child(child);
	expect_to_inherit(proxy);
}

static void exec_when_told(void)
{
	raise(SIGSTOP);
	execl("/bin/sleep", "sleep", "1000", NULL);
}

TEST_F(proxied, it_exits_when_the_host_runs_another_program)
{
	const pid_t child = start_child(exec_when_told), proxy = await_proxy(child);

	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	ASSERT_EQ(0, kill(child, SIGCONT));
	EXPECT_TRUE(EVENTUALLY(status_of(proxy, "Threads:", 10) == 1));
	end_child(child);
}

static void exit_in_order(void)
{
	exit(0);
}

TEST_F(proxied, exit_leaves_no_orphan)
{
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	EXPECT_EQ(0, spawn_wait(start_child(exit_in_order)));
	EXPECT_EQ(-1, wait(NULL));
}

TEST_HARNESS_MAIN
