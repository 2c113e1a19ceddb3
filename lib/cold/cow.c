// SPDX-License-Identifier: MIT
/*
 * Notices forks, raw ones too, and then looks for reads that may have been under way since before.
 *
 * Each thread is followed until it is known to have left the call that it was in. Whatever it is seen
 * to do later is either that call or a sign that it has returned, so what it may hold only shrinks.
 *
 * A read by io_uring or io_submit() holds its pages with no thread to show for it. Nothing says where
 * such a read goes, or whether there is one, so any ring of the host's is taken to hold every page.
 */
#include "cold/cow.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/resource.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/threads/atomic.h"
#include "base/threads/role.h"
#include "cold/proxy.h"
#include "cold/spill.h"
#include "cold/tasks.h"

#define THREADS_MAX 4096
#define MAPS "/proc/thread-self/maps"
#define IO_URING "[io_uring]"
#define UNLIKELY_WORD 1777

/* Looking at calls, or for rings, takes at most this share of the cold service's time. */
#define LOOKING_SHARE 16

/* A page that is kept to be write-protected by each fork. */
static _Atomic char *canary;
static _Atomic bool has_forked;
static bool calls_are_stale;

static struct {
	bool needs_list;
	bool is_in_flux;
	uint64_t next_look;
	size_t count;
} calls;

static pid_t threads[THREADS_MAX];
static struct call {
	struct span reach;  /* the memory that it may be reading into */
	uint64_t user_time; /* of its thread, soon after the fork */
} call_of[THREADS_MAX];

/* From a fork until the host has been seen to have no ring. */
static _Atomic bool rings_matter;
static uint64_t next_ring_look;

static void cow_list_calls(void)
{
	const int count = tasks_list_others(threads, THREADS_MAX);

	calls.needs_list = count < 0;
	calls.is_in_flux = count == -EAGAIN;
	calls.count = count < 0 ? 0 : (size_t)count;
	for (size_t i = 0; i < calls.count; i++)
		call_of[i] = (struct call){ TASKS_ANYWHERE, tasks_user_time(threads[i]) };
}

static bool cow_call_is_over(pid_t thread, struct call *call)
{
	const uint64_t user_time = tasks_user_time(thread);
	struct span reach;

	if (user_time != NEVER && user_time > call->user_time)
		return true;
	if (!tasks_find_reach(thread, &reach))
		calls.is_in_flux = true;
	call->reach = span_common(call->reach, reach);
	return !call->reach.size;
}

static void cow_look_at_calls(void)
{
	const uint64_t began = clock_now();
	size_t kept = 0;

	calls.is_in_flux = false;
	if (calls.needs_list)
		cow_list_calls();
	for (size_t i = 0; i < calls.count; i++) {
		if (cow_call_is_over(threads[i], &call_of[i]))
			continue;
		threads[kept] = threads[i];
		call_of[kept++] = call_of[i];
	}
	calls.count = kept;
	calls.next_look = began + (clock_now() - began) * LOOKING_SHARE;
}

static bool cow_calls_reach(struct span pages)
{
	for (size_t i = 0; i < calls.count; i++) {
		if (span_common(call_of[i].reach, pages).size)
			return true;
	}
	return calls.needs_list;
}

bool cow_is_in_flux(void)
{
	return proxy_has_errand() || calls.is_in_flux;
}

static int cow_look_at_fd(int directory, const char *name, void *has_seen_any)
{
	char target[32] = "";

	*(bool *)has_seen_any |=
		sys_call(SYS_readlinkat, directory, name, target, sizeof(target) - 1) > 0;
	return strcmp(target, "anon_inode:" IO_URING) ? 0 : -EEXIST;
}

/*
 * An io_uring may have an fd and no mapping. This reads the main thread's fds, which do not show
 * once it has exited; the cold service has a table of its own.
 */
static bool cow_rings_have_no_fd(void)
{
	const int directory = io_open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
	bool has_seen_any = false;
	int result;

	if (directory < 0)
		return false;
	result = proc_visit_entries(directory, cow_look_at_fd, &has_seen_any);
	io_close(directory);
	return !result && has_seen_any;
}

static bool cow_rings_are_absent(void)
{
	return proc_count_word(MAPS, "[aio]") == 0 &&
	       proc_count_word(MAPS, IO_URING) == spill_ring_mappings() && cow_rings_have_no_fd();
}

static void cow_look_at_rings(void)
{
	const uint64_t began = clock_now();

	/* The flag is cleared first, so that a fork during the look sets it again. */
	rings_matter = false;
	if (!cow_rings_are_absent()) {
		rings_matter = true;
		next_ring_look = began + (clock_now() - began) * LOOKING_SHARE;
	}
}

/* Only the process's own threads may see what the others are doing. */
static bool cow_nothing_holds(struct span pages)
{
	if (proxy_has_errand())
		return false;
	if (calls_are_stale)
		calls = (typeof(calls)){ .needs_list = true };
	calls_are_stale = false;
	if (rings_matter &&
	    (clock_now() < next_ring_look || !proxy_send_errand(cow_look_at_rings) || rings_matter))
		return false;
	return !cow_calls_reach(pages) ||
	       (clock_now() >= calls.next_look && proxy_send_errand(cow_look_at_calls) &&
		!cow_calls_reach(pages));
}

void cow_prepare_fork(void)
{
	rings_matter = true;
}

void cow_reset_in_child(void)
{
	calls = (typeof(calls)){ 0 };
	rings_matter = false;
	calls_are_stale = false;
}

void cow_init(void)
{
	struct span page = { .size = geometry_page() };

	if (sys_map(&page, SYS_PLACE_ANYWHERE))
		return;
	/* In a huge page, a write to a neighbour would make it writable. */
	sys_advise(page, MADV_NOHUGEPAGE);
	canary = (_Atomic char *)page.start;
	*canary = 1;
}

/* A thread that is alone has no call under way, so this fork need not be noticed later. */
void cow_note_fork(void)
{
	has_forked = true;
	if (canary && role_host_is_alone())
		*canary = 1;
}

/* A fault with another cause passes for a fork, which does no harm. */
static bool cow_canary_faults(void)
{
	struct rusage before = { 0 }, after = { 0 };

	if (sys_call(SYS_getrusage, RUSAGE_THREAD, &before))
		return true;
	*canary = 1;
	return sys_call(SYS_getrusage, RUSAGE_THREAD, &after) ||
	       after.ru_minflt + after.ru_majflt != before.ru_minflt + before.ru_majflt;
}

static bool cow_notices_fork(void)
{
	if (!canary || !cow_canary_faults())
		return false;
	rings_matter = true;
	calls_are_stale = true;
	has_forked = true;
	return true;
}

bool cow_has_begun(void)
{
	cow_notices_fork();
	return has_forked;
}

bool cow_may_unshare(struct span pages)
{
	/* Looking at the threads takes long enough for another fork, so the canary is tested last. */
	return canary && cow_has_begun() && cow_nothing_holds(pages) && !cow_notices_fork();
}

/* Adds 0 to a word. The comparison decides whether to wake a waiter there, which is allowed at any time. */
void cow_touch(struct span pages)
{
	unsigned int unused = 0;

	for (char *page = pages.start; page < span_end(pages); page += geometry_page())
		sys_call(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0L, 0L, page,
			 (long)FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, UNLIKELY_WORD));
}

void cow_check(void)
{
	if (proxy_has_errand())
		return;
	REQUIRE(calls.count <= (calls.needs_list ? 0 : THREADS_MAX));
	REQUIRE(has_forked || !(calls.count || calls.needs_list));
	for (size_t i = 0; i < calls.count; i++)
		REQUIRE(call_of[i].reach.size);
}
