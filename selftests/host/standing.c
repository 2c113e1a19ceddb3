// SPDX-License-Identifier: MIT
/* The host changes its privileges and namespaces, under either preload, as if Fallow had no thread. */
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/kernel/sys.h"
#include "base/port/port.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

int capset(cap_user_header_t header, cap_user_data_t data);

static void preload(const char *name)
{
	modes_before_exec();
	ASSERT_EQ(0, setenv("LD_PRELOAD", harness_build_path(name), 1));
}

static void preload_malloc(void)
{
	preload(MALLOC_PRELOAD);
}

#if PORT_IS_GLIBC
static void preload_gc(void)
{
	preload("libfallow-gc.so");
}

#define PRELOADED_GC(fixture, who) PRELOADED(fixture, collector, "auto", who, preload_gc);
#else
#define PRELOADED_GC(fixture, who)
#endif

#define PRELOADED(fixture, name, mode, who, prepare)                                            \
	FIXTURE_VARIANT_ADD_WITH(fixture, name, .env = { "FALLOW_PAGER=" mode }, .user = (who), \
				 .before_exec = (prepare))                                      \
	{                                                                                       \
	}

/* Its heap has threads from the start. */
#define FIXTURE_PRELOADED(fixture, who)                             \
	FIXTURE(fixture){};                                         \
	FIXTURE_VARIANT(fixture){};                                 \
	PRELOADED(fixture, automatic, "auto", who, preload_malloc); \
	PRELOADED(fixture, thread, "thread", who, preload_malloc);  \
	PRELOADED(fixture, faults, "faults", who, preload_malloc);  \
	PRELOADED_GC(fixture, who)                                  \
	FIXTURE_SETUP(fixture)                                      \
	{                                                           \
		heap_start_pager();                                 \
	}

FIXTURE_PRELOADED(root, USER_ROOT)
FIXTURE_PRELOADED(user, USER_ORDINARY)

/* The threads are back, without the host's having allocated, and all have the caller's @label. */
static void expect_threads_like_caller(const char *label, int base)
{
	pid_t helpers[PROCESS_HELPERS_MAX];

	ASSERT_LT(1, process_threads());
	ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) > 0));
	heap_settle_pager();
	for (size_t count = process_helpers(helpers); count--;)
		EXPECT_EQ(process_thread_status(gettid(), label, base),
			  process_thread_status(helpers[count], label, base));
}

static void expect_threads_in_callers_namespace(const char *kind)
{
	pid_t helpers[PROCESS_HELPERS_MAX];
	struct stat own, its;
	char path[64];

	snprintf(path, sizeof(path), "/proc/thread-self/ns/%s", kind);
	ASSERT_EQ(0, stat(path, &own));
	ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) > 0));
	heap_settle_pager();
	for (size_t count = process_helpers(helpers); count--;) {
		snprintf(path, sizeof(path), "/proc/self/task/%d/ns/%s", helpers[count], kind);
		ASSERT_EQ(0, stat(path, &its));
		EXPECT_EQ(own.st_ino, its.st_ino);
	}
}

static int namespaces_to_try;

static void try_namespaces(void)
{
	_exit(sys_call(SYS_unshare, namespaces_to_try) != 0);
}

/* A fork has one thread whatever its parent has, so it shows what the kernel allows. */
static void need_namespaces(int kinds)
{
	namespaces_to_try = kinds;
	if (spawn_fork(try_namespaces))
		SKIP("this user may not create these namespaces");
	heap_start_pager();
}

TEST_F(user, user_namespace_is_entered_with_the_threads)
{
	need_namespaces(CLONE_NEWUSER | CLONE_NEWNET);
	ASSERT_EQ(0, unshare(CLONE_NEWUSER | CLONE_NEWNET));
	expect_threads_in_callers_namespace("user");
	expect_threads_in_callers_namespace("net");
	heap_exercise();
}

/* A thread that has been joined still counts for a moment. */
TEST_F(user, process_has_one_thread_at_every_try)
{
	for (int i = 0; i < 200; i++) {
		ASSERT_EQ(0, i % 2 ? unshare(CLONE_THREAD) : syscall(SYS_unshare, CLONE_THREAD));
		heap_release(heap_grow(8 * MIB, 8 * MIB));
	}
}

TEST_F(root, mount_and_time_namespaces_are_entered)
{
	const int mounts = open("/proc/self/ns/mnt", O_RDONLY);
	const int time = open("/proc/self/ns/time", O_RDONLY);

	need_namespaces(CLONE_NEWNS);
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	expect_threads_in_callers_namespace("mnt");
	ASSERT_EQ(0, setns(mounts, CLONE_NEWNS));
	expect_threads_in_callers_namespace("mnt");
	if (time >= 0)
		EXPECT_EQ(0, setns(time, 0));
}

/* The kernel starts no thread after this one. */
TEST_F(root, memory_comes_back_after_a_pid_namespace_is_made)
{
	struct chain *chain;
	size_t before;

	need_namespaces(CLONE_NEWPID);
	chain = heap_grow(4 * HEAP_PAGER_GROWTH, 0);
	ASSERT_EQ(0, unshare(CLONE_NEWPID));
	before = process_resident();
	heap_release(chain);
	EXPECT_LE(process_resident(), before - 2 * HEAP_PAGER_GROWTH);
}

static void set_capabilities(bool keep_permitted)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (keep_permitted)
		ASSERT_EQ(0, syscall(SYS_capget, &header, sets));
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		sets[i].effective = sets[i].permitted;
	ASSERT_EQ(0, keep_permitted ? syscall(SYS_capset, &header, sets) : capset(&header, sets));
}

TEST_F(root, dropped_capabilities_are_kept_by_no_thread)
{
	ASSERT_EQ(0, prctl(PR_CAPBSET_DROP, CAP_NET_RAW));
	expect_threads_like_caller("CapBnd:", 16);
	set_capabilities(false);
	expect_threads_like_caller("CapPrm:", 16);
	heap_exercise();
}

TEST_F(root, capabilities_are_kept_across_a_change_of_user)
{
	ASSERT_EQ(0, prctl(PR_SET_KEEPCAPS, 1));
	ASSERT_EQ(0, setresuid(HARNESS_NOBODY, HARNESS_NOBODY, HARNESS_NOBODY));
	set_capabilities(true);
	EXPECT_EQ(0, setresgid(HARNESS_NOBODY, HARNESS_NOBODY, HARNESS_NOBODY));
	EXPECT_EQ(0, setgroups(0, NULL));
	expect_threads_like_caller("Gid:", 10);
}

TEST_F(root, identity_that_one_thread_changes_reaches_the_others)
{
	EXPECT_EQ(0, setfsuid(HARNESS_NOBODY));
	expect_threads_like_caller("CapEff:", 16);
	EXPECT_EQ(HARNESS_NOBODY, setfsuid(0));
	ASSERT_EQ(0, syscall(SYS_setresuid, HARNESS_NOBODY, HARNESS_NOBODY, HARNESS_NOBODY));
	expect_threads_like_caller("Uid:", 10);
}

static pthread_barrier_t barrier;

static void *drop_capabilities_and_wait(void *unused)
{
	set_capabilities(false);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return unused;
}

TEST_F_WITH(root, thread_that_keeps_capabilities_does_not_hand_them_back,
	    .env = { "FALLOW_RETURN_AFTER=1ms" })
{
	pid_t helpers[PROCESS_HELPERS_MAX];
	pthread_t worker;

	pthread_barrier_init(&barrier, NULL, 2);
	worker = process_start_thread(drop_capabilities_and_wait, NULL);
	pthread_barrier_wait(&barrier);
	if (modes_expected() != FALLOW_PAGER_FAULTS)
		ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) == 1));
	heap_start_pager();
	heap_settle_pager();
	for (size_t count = process_helpers(helpers); count--;)
		EXPECT_EQ(0, process_thread_status(helpers[count], "CapPrm:", 16));
	pthread_barrier_wait(&barrier);
	process_join_thread(worker);
}

static void *drop_capabilities(void *unused)
{
	set_capabilities(false);
	return unused;
}

/* The C library aborts if the call fails on one thread alone. */
TEST_F(root, user_is_changed_after_a_thread_without_capabilities_has_gone)
{
	process_join_thread(process_start_thread(drop_capabilities, NULL));
	heap_start_pager();
	EXPECT_EQ(0, setuid(HARNESS_NOBODY));
}

static void *ask_identity_later(void *unused)
{
	pthread_barrier_wait(&barrier);
	setfsuid((uid_t)-1);
	return unused;
}

TEST_F(root, capabilities_go_with_the_last_thread_of_the_hosts_to_have_them)
{
	pid_t helpers[PROCESS_HELPERS_MAX];
	pthread_t worker;

	pthread_barrier_init(&barrier, NULL, 2);
	worker = process_start_thread(ask_identity_later, NULL);
	set_capabilities(false);
	pthread_barrier_wait(&barrier);
	process_join_thread(worker);
	for (size_t count = process_helpers(helpers); count--;)
		EXPECT_EQ(0, process_thread_status(helpers[count], "CapPrm:", 16));
}

static void *enter_mounts_alone(void *unused)
{
	const int mounts = open("/proc/self/ns/mnt", O_RDONLY);

	ASSERT_EQ(0, unshare(CLONE_FS));
	/* From here on, Fallow's threads are this one's. */
	setfsuid(0);
	heap_start_pager();
	EXPECT_EQ(0, setns(mounts, CLONE_NEWNS));
	return unused;
}

TEST_F(root, one_of_several_threads_enters_a_mount_namespace)
{
	need_namespaces(CLONE_NEWNS);
	process_join_thread(process_start_thread(enter_mounts_alone, NULL));
}

TEST_F(root, proc_is_unmounted)
{
	need_namespaces(CLONE_NEWNS);
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("proc", "/proc", "proc", 0, NULL))
		SKIP("this user may not mount a file system");
	setfsuid(0);
	heap_start_pager();
	EXPECT_EQ(0, umount("/proc"));
}

static bool is_among(pid_t thread, const pid_t *threads, size_t count)
{
	while (count && threads[count - 1] != thread)
		count--;
	return count;
}

/* Nothing shows a thread's Landlock rules, but one that began after them has them. */
TEST_F(user, landlock_is_escaped_by_no_thread)
{
	const struct landlock_ruleset_attr handled = { LANDLOCK_ACCESS_FS_MAKE_DIR };
	const long rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	pid_t before[PROCESS_HELPERS_MAX], after[PROCESS_HELPERS_MAX];
	const size_t count_before = process_helpers(before);

	if (rules < 0)
		SKIP("the kernel has no Landlock");
	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	EXPECT_EQ(1, process_threads());
	ASSERT_EQ(0, syscall(SYS_landlock_restrict_self, rules, 0));
	expect_threads_like_caller("NoNewPrivs:", 10);
	for (size_t count = process_helpers(after); count--;)
		EXPECT_FALSE(is_among(after[count], before, count_before));
	heap_start_pager();
}

TEST_F(user, filter_is_heard_of_in_a_raw_child_that_has_used_landlock)
{
	const struct landlock_ruleset_attr handled = { LANDLOCK_ACCESS_FS_MAKE_DIR };
	const long rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	pid_t child;

	if (rules < 0)
		SKIP("the kernel has no Landlock");
	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	child = _Fork();
	if (!child) {
		ASSERT_EQ(0, syscall(SYS_landlock_restrict_self, rules, 0));
		filter_call(SYS_prctl, FILTER_KILL, 0);
		heap_exercise();
		_exit(0);
	}
	EXPECT_EQ(0, spawn_wait(child));
}

#ifdef __x86_64__
TEST_F(user, heap_works_without_the_time_stamp_counter)
{
	ASSERT_EQ(0, prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
	heap_exercise();
	ASSERT_EQ(0, prctl(PR_SET_TSC, PR_TSC_ENABLE));
}
#endif

TEST_F(user, filter_is_escaped_by_no_thread)
{
	filter_call(SYS_getppid, FILTER_KILL, 0);
	heap_exercise();
	EXPECT_EQ(1, process_threads());
}

#if PORT_IS_GLIBC
TEST_F(user, security_label_is_changed_by_a_lone_thread)
{
	int (*const setcon)(const char *label) = dlsym(RTLD_DEFAULT, "setcon");
	int (*const change_hat)(const char *hat, unsigned long token) =
		dlsym(RTLD_DEFAULT, "aa_change_hat");
	void *library = dlopen(harness_build_path("selftests/host/helpers/liblabels.so"), RTLD_NOW);

	ASSERT_TRUE(library && setcon && change_hat);
	EXPECT_EQ(1, setcon("confined"));
	EXPECT_LT(1, process_threads());
	EXPECT_EQ(41, change_hat("confined", 40));
	ASSERT_EQ(0, dlclose(library));
	EXPECT_EQ(-1, setcon("confined"));
	EXPECT_EQ(ENOSYS, errno);
}
#endif

TEST_F(user, failed_call_keeps_its_errno)
{
	EXPECT_EQ(-1, setns(-1, 0));
	EXPECT_EQ(EBADF, errno);
	EXPECT_EQ(-1, prctl(PR_SET_NO_NEW_PRIVS, 2, 0, 0, 0));
	EXPECT_EQ(EINVAL, errno);
	heap_start_pager();
}

TEST_F(user, child_of_vfork_leaves_its_parents_threads)
{
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
	const pid_t child = vfork();

	if (!child) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork) */
		_exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	}
	EXPECT_EQ(0, spawn_wait(child));
	heap_start_pager();
}

TEST_F(root, no_thread_inherits_a_real_time_policy)
{
	pid_t helpers[PROCESS_HELPERS_MAX];

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }))
		SKIP("root may not have a real-time policy here");
	ASSERT_EQ(0, unshare(CLONE_FS));
	heap_start_pager();
	heap_settle_pager();
	for (size_t count = process_helpers(helpers); count--;)
		EXPECT_EQ(SCHED_OTHER, sched_getscheduler(helpers[count]));
}

TEST_HARNESS_MAIN
