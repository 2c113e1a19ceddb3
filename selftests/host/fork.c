// SPDX-License-Identifier: MIT
/* The host forks in every way, at the worst moments. */
#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/port/port.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define CONSTANT_PURGE .env = { "FALLOW_RETURN_AFTER=1ms" }
#define FORKS 40

static struct chain *ballast;

FIXTURE(forking){};
FIXTURE_MODES(forking);

FIXTURE_SETUP(forking)
{
	ballast = heap_start_pager();
}

FIXTURE_TEARDOWN(forking)
{
	heap_exercise();
	heap_release(ballast);
}

static void allocate_a_little(void)
{
	heap_churn((uint64_t)getpid(), 100);
	fallow_malloc_check();
}

TEST_F_WITH(forking, child_of_a_churning_process_has_a_sound_heap, CONSTANT_PURGE)
{
	heap_start_churning();
	for (int i = 0; i < FORKS; i++)
		ASSERT_EQ(0, spawn_fork(allocate_a_little));
	heap_stop_churning();
}

TEST_F(forking, half_written_block_is_the_same_and_separate_in_the_child)
{
	const size_t half = 12 * MIB;
	char *block = calloc(2, half);
	pid_t child;

	pattern_fill(block, half, 1);
	child = fork();
	EXPECT_TRUE(pattern_is_zero(block + half, half));
	pattern_fill(block + half, half, (uint64_t)getpid());
	if (child != 0)
		EXPECT_EQ(0, spawn_wait(child));
	EXPECT_TRUE(pattern_holds(block, half, 1));
	EXPECT_TRUE(pattern_holds(block + half, half, (uint64_t)getpid()));
	free(block);
}

static void grow_until_there_is_a_pager(void)
{
	heap_await_mode(FALLOW_PAGER_OFF);
	heap_grow(2 * HEAP_PAGER_GROWTH, 0);
	heap_await_mode(modes_expected());
	heap_exercise();
	heap_release(ballast);
}

/* A resident fault handler or keeper of cold pages stays, but for a host that is known to look. */
TEST_F_WITH(forking, lone_host_has_one_thread_after_it_and_still_returns_idle_memory,
	    .env = { "FALLOW_COLD=off", "FALLOW_RETURN_AFTER=500ms" })
{
	struct chain *before_fork = heap_grow(2 * HEAP_PAGER_GROWTH, 0);
	struct chain *after_fork = heap_grow(2 * HEAP_PAGER_GROWTH, 0);
	const size_t resident = process_resident();

	heap_release(before_fork);
	EXPECT_EQ(0, spawn_fork(allocate_a_little));
	(void)fclose(fopen("/proc/self/stat", "r"));
	if (variant->asked != FALLOW_PAGER_FAULTS)
		EXPECT_EQ(1, process_threads());
	if (variant->asked == FALLOW_PAGER_OFF)
		return;
	EXPECT_FALLS_TO(process_resident(), resident - HEAP_PAGER_GROWTH);
	heap_release(after_fork);
	EXPECT_FALLS_TO(process_resident(), resident - 3 * HEAP_PAGER_GROWTH);
}

/* With cold pages the outcome depends on how much has gone cold by then; see cold/fork.c. */
TEST_F_WITH(forking, python_has_one_thread_after_it_and_then_gets_resident_ones_back,
	    .env = { "FALLOW_COLD=off", "FALLOW_RETURN_AFTER=never" })
{
	ASSERT_NE(NULL, dlopen(harness_helper_path("libpython.so"), RTLD_NOW));
	EXPECT_EQ(0, spawn_fork(allocate_a_little));
	(void)fclose(fopen("/proc/self/stat", "r"));
	EXPECT_EQ(1, process_threads());
	if (variant->asked == FALLOW_PAGER_FAULTS)
		EXPECT_TRUE(EVENTUALLY((free(malloc(1)), process_threads() > 1)));
}

TEST_F(forking, child_gets_its_own_pager_once_its_heap_grows)
{
	EXPECT_EQ(0, spawn_fork(grow_until_there_is_a_pager));
	heap_await_mode(modes_expected());
}

static void free_and_wait_for_the_return(void)
{
	size_t before = process_resident();

	heap_release(ballast);
	heap_await_mode(modes_expected());
	/* With no pager, upkeep needs the host's calls. */
	EXPECT_TRUE(EVENTUALLY((modes_expected() == FALLOW_PAGER_OFF ? free(malloc(MIB)) : (void)0,
				process_resident() < before - HEAP_PAGER_GROWTH / 2)));
}

TEST_F_WITH(forking, child_returns_what_it_frees, .env = { "FALLOW_RETURN_AFTER=20ms" })
{
	EXPECT_EQ(0, spawn_fork(free_and_wait_for_the_return));
}

static pid_t raw_fork(void)
{
	/* Under `make test-cold`, make sure that there are cold pages for the child to inherit. */
	if (getenv("FALLOW_COLD"))
		ASSERT_TRUE(EVENTUALLY(heap_stats().cold_bytes >= HEAP_PAGER_GROWTH / 2));
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

TEST_F_WITH(forking, raw_child_survives_the_pagers_purge, CONSTANT_PURGE)
{
	for (unsigned int i = 0; i < 3 * FORKS; i++) {
		pid_t child;

		/* Leaves the pager something to give back while the fork happens. */
		heap_churn(i, 100);
		child = raw_fork();
		if (child == 0) {
			allocate_a_little();
			heap_verify(getenv("FALLOW_COLD") ? ballast : NULL);
			_exit(0);
		}
		ASSERT_EQ(0, spawn_wait(child));
	}
}

TEST_F(forking, raw_child_grows_without_a_pager)
{
	pid_t child = raw_fork();

	if (child == 0) {
		heap_grow(2 * HEAP_PAGER_GROWTH, 0);
		heap_exercise();
		heap_await_mode(FALLOW_PAGER_OFF);
		heap_release(ballast);
		_exit(0);
	}
	ASSERT_EQ(0, spawn_wait(child));
}

TEST_F_WITH(forking, raw_child_gives_idle_memory_back, .env = { "FALLOW_RETURN_AFTER=10ms" })
{
	pid_t child = raw_fork();

	if (child == 0) {
		heap_release(heap_grow(2 * HEAP_PAGER_GROWTH, 0));
		EXPECT_TRUE(EVENTUALLY(
			(free(malloc(MIB)), heap_stats().returned_bytes >= HEAP_PAGER_GROWTH)));
		_exit(0);
	}
	ASSERT_EQ(0, spawn_wait(child));
}

static void become_a_daemon(void)
{
	pid_t parent = getpid();

	ASSERT_EQ(0, daemon(0, 0));
	/* Its new session is beyond the harness's reach. */
	alarm(25 * harness_timeout_scale());
	ASSERT_TRUE(EVENTUALLY(getppid() != parent));
	grow_until_there_is_a_pager();
	_exit(42);
}

static void start_a_pager_and_become_a_daemon(void)
{
	heap_start_pager();
	become_a_daemon();
}

TEST_F(forking, daemon_outlives_its_parent_and_gets_a_pager)
{
	int status;

	if (access("/dev/null", W_OK))
		SKIP("an ordinary user cannot write to /dev/null");
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	EXPECT_EQ(0, spawn_fork(start_a_pager_and_become_a_daemon));
	/* musl's daemon() forks twice. */
	do
		ASSERT_LT(0, wait(&status));
	while (!status);
	EXPECT_EQ(W_EXITCODE(42, 0), status);
}

SUBPROGRAM(allocate)
{
	heap_churn(1, 100);
}

/* Shells allocate between vfork and exec, in the parent's heap. */
static pid_t vfork_allocate_and_exec(struct chain **chain)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t child = vfork();

	if (child == 0) {
		*chain = heap_grow(MIB, 0);
		execl("/proc/self/exe", "fork", "--subprogram", "allocate", NULL);
		_exit(127);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	return child;
}

TEST_F_WITH(forking, vfork_and_exec_leave_the_parent_sound, CONSTANT_PURGE)
{
	struct chain *chain = NULL;

	heap_start_churning();
	for (int i = 0; i < 10; i++) {
		ASSERT_EQ(0, spawn_wait(vfork_allocate_and_exec(&chain)));
		EXPECT_NE(NULL, chain);
		heap_release(chain);
	}
	heap_stop_churning();
	heap_await_mode(modes_expected());
}

/* The locks that these threads loop on are not fair, so endless turns could starve fork(). */
#define TURNS_PER_FORK 20

static atomic_bool finished;
static atomic_uint forks_begun, threads_at_work;

static bool take_turn(void)
{
	static _Thread_local unsigned int turns, fork_seen;

	if (turns == 0) {
		while (atomic_load(&forks_begun) == fork_seen && !atomic_load(&finished))
			sched_yield();
		fork_seen = atomic_load(&forks_begun);
		turns = TURNS_PER_FORK;
		atomic_fetch_add(&threads_at_work, 1);
	}
	turns--;
	return !atomic_load(&finished);
}

static void fork_amid_turns(unsigned int threads, void (*child)(void))
{
	for (unsigned int round = 1; round <= FORKS; round++) {
		atomic_store(&forks_begun, round);
		while (atomic_load(&threads_at_work) < round * threads)
			sched_yield();
		ASSERT_EQ(0, spawn_fork(child));
	}
	atomic_store(&finished, true);
}

/* getline() allocates with its stream locked; a long line keeps it in the allocator's slow path. */
static void *read_lines(void *stream)
{
	while (take_turn()) {
		char *line = NULL;
		size_t size = 0;

		rewind(stream);
		EXPECT_EQ(MIB, getline(&line, &size, stream));
		free(line);
	}
	return NULL;
}

/* fflush(NULL) waits for each stream while it holds the list of them, which fork() needs. */
static void *flush_streams(void *unused)
{
	while (take_turn()) {
		for (int i = 0; i < 1000; i++)
			fflush(NULL);
	}
	return unused;
}

static void open_a_stream(void)
{
	FILE *stream = fopen("line", "r");

	ASSERT_NE(NULL, stream);
	EXPECT_EQ(0, fclose(stream));
}

TEST_F(forking, fork_amid_getline_and_fflush_does_not_deadlock)
{
	FILE *stream = fopen("line", "w+");
	pthread_t reader, flusher;

	ASSERT_NE(NULL, stream);
	ASSERT_EQ(MIB, fprintf(stream, "%*s\n", (int)MIB - 1, ""));
	reader = process_start_thread(read_lines, stream);
	flusher = process_start_thread(flush_streams, NULL);
	fork_amid_turns(2, open_a_stream);
	process_join_thread(reader);
	process_join_thread(flusher);
}

/* Loaded after both of Fallow's libraries, so that its constructor would run before theirs. */
static void preload_library_with_handlers(void)
{
	char list[3 * PATH_MAX];

	snprintf(list, sizeof(list), "%s:%s:%s", getenv("LD_PRELOAD"),
		 PORT_IS_GLIBC ? harness_build_path("libfallow.so") : "",
		 harness_helper_path("libatfork.so"));
	ASSERT_EQ(0, setenv("LD_PRELOAD", list, 1));
}

static void *use_library(void *unused)
{
	void (*work)(void) = dlsym(RTLD_DEFAULT, "atfork_work");

	while (take_turn())
		work();
	return unused;
}

TEST_F_WITH(forking, handlers_of_other_libraries_may_lock_and_allocate,
	    .before_exec = preload_library_with_handlers)
{
	const int *forks_seen = dlsym(RTLD_DEFAULT, "atfork_forks_seen");
	pthread_t user = process_start_thread(use_library, NULL);

	fork_amid_turns(1, allocate_a_little);
	process_join_thread(user);
	EXPECT_EQ(FORKS, *forks_seen);
}

TEST_HARNESS_MAIN
