/* SPDX-License-Identifier: MIT */
/*
 * Starts and joins Fallow's threads. They are ordinary pthreads so that the C library includes them
 * when the host calls setuid(): a thread made by a bare clone would keep the host's old identity.
 */
#include "service/thread.h"

#include <fcntl.h>
#include <link.h>
#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/kernel/clock.h"
#include "base/kernel/inject.h"
#include "base/kernel/own.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/port/port.h"
#include "service/service.h"

#define NO_KEY (-1)

/* A thread that finished longer ago than this has gone, and its id may be another's. */
#define EXIT_TIME_MAX (10 * SECOND)

_Atomic unsigned int service_threads;
_Atomic unsigned int service_threads_starting;

static _Atomic int read_only_key = NO_KEY;

#define STACK_SIZE (256 * KIB)

/* It begins with room for the C library's own record of a thread, and its spare TLS. */
static size_t tls_size = 8 * KIB;

size_t service_thread_tls_size(void)
{
	return align_up(tls_size, 4 * KIB);
}

/* The C library carves a thread's static TLS out of its stack, however large the host's is. */
static size_t service_thread_stack_size(void)
{
	return align_up(STACK_SIZE + tls_size, 64 * KIB);
}

static int service_thread_make_room_for_tls(struct dl_phdr_info *object, UNUSED size_t size,
					    UNUSED void *unused)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			tls_size += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
	}
	return 0;
}

STARTUP_BASE static void service_thread_init(void)
{
	LIBC(dl_iterate_phdr)(service_thread_make_room_for_tls, NULL);
}

void service_threads_honour_key(int key)
{
	read_only_key = key;
}

static void *service_thread_main(void *argument)
{
	struct service_thread *thread = argument;

	/* Its thread pointer is at the stack's end. The kernel writes there as it exits, and waits for no page. */
	thread->stack =
		span_between((char *)__builtin_thread_pointer() - service_thread_stack_size(),
			     (char *)__builtin_thread_pointer() + service_thread_tls_size());
	own_add(thread->stack);
	role_current = thread->role;
	role_threads_at_work++;
	service_threads_starting--;
	thread->id = (pid_t)sys_call(SYS_gettid);
	/* It has inherited its starter's rights, which may include writing code. */
	if (read_only_key != NO_KEY)
		port_forbid_writes_by_key(read_only_key);
	sys_call(SYS_prctl, PR_SET_NAME, thread->name);
	thread->run(thread);
	role_threads_at_work--;
	thread->finished_at = clock_now();
	if (service_is_running())
		service_request();
	return NULL;
}

/* Under a filter it reads /proc, since systemd's filters may kill on the scheduler's calls. */
static int service_thread_own_policy(void)
{
	uint64_t policy = SCHED_OTHER;

	if (!seccomp_is_active())
		return (int)sys_call(SYS_sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK;
	proc_read_stat("/proc/thread-self/stat", PROC_STAT_POLICY, &policy);
	return (int)policy;
}

static bool service_thread_is_real_time(int policy)
{
	return policy == SCHED_FIFO || policy == SCHED_RR;
}

const char *service_thread_find_obstacle(void)
{
	const int policy = service_thread_own_policy();

	/* A pager at idle priority could hold the mmap lock, and so stall the host. */
	if (policy == SCHED_IDLE)
		return "the thread that needed a pager runs at idle priority";
	if (service_thread_is_real_time(policy) && seccomp_is_active())
		return "a seccomp filter might kill on leaving a real-time policy";
	return NULL;
}

static int service_thread_create(struct service_thread *thread)
{
	pthread_attr_t attributes;
	sigset_t own_mask;
	int error;

	LIBC(pthread_attr_init)(&attributes);
	LIBC(pthread_attr_setstacksize)(&attributes, service_thread_stack_size());
	if (role_current == ROLE_HOST && service_thread_is_real_time(service_thread_own_policy())) {
		LIBC(pthread_attr_setinheritsched)(&attributes, PTHREAD_EXPLICIT_SCHED);
		LIBC(pthread_attr_setschedpolicy)(&attributes, SCHED_OTHER);
		LIBC(pthread_attr_setschedparam)(&attributes, &(struct sched_param){ 0 });
	}
	error = port_begin_masked_start(&attributes, &own_mask);
	if (!error) {
		error = LIBC(pthread_create)(&thread->handle, &attributes, service_thread_main,
					     thread);
		port_end_masked_start(&own_mask);
	}
	LIBC(pthread_attr_destroy)(&attributes);
	return -error;
}

int service_thread_start(struct service_thread *thread)
{
	const int saved_errno = errno;
	int error = inject_failure(INJECT_THREAD);

	thread->role = role_current == ROLE_HOST ? ROLE_BESIDE_HOST : role_current;
	thread->finished_at = 0;
	/* A filter may have been installed on all threads. A host thread has checked already. */
	if (role_current != ROLE_HOST && seccomp_has_tightened())
		error = -EPERM;
	service_threads++;
	service_threads_starting++;
	if (!error)
		error = service_thread_create(thread);
	if (error) {
		service_threads_starting--;
		service_threads--;
	}
	thread->is_started = !error;
	errno = saved_errno;
	return error;
}

/* pthread_join() returns when a thread releases its memory, which is early in its exit. */
void service_thread_await_exit(const struct service_thread *thread)
{
	uint64_t pending;
	long process;

	if (!thread->is_started || seccomp_is_expected())
		return;
	process = sys_call(SYS_getpid);
	for (uint64_t pause = 0;
	     (!thread->finished_at || clock_now() - thread->finished_at < EXIT_TIME_MAX) &&
	     !sys_call(SYS_tgkill, process, thread->id, 0);
	     pause += MICROSECOND)
		clock_sleep(clock_earlier(pause, MILLISECOND));
	/* The kernel frees the id and then unlists the thread, under a lock that this takes too. */
	sys_call(SYS_rt_sigpending, &pending, sizeof(pending));
}

void service_thread_join(struct service_thread *thread)
{
	const int saved_errno = errno;
	int before;

	if (!thread->is_started)
		return;
	LIBC(pthread_setcancelstate)(PTHREAD_CANCEL_DISABLE, &before);
	LIBC(pthread_join)(thread->handle, NULL);
	LIBC(pthread_setcancelstate)(before, NULL);
	service_threads--;
	service_thread_await_exit(thread);
	own_remove(thread->stack);
	thread->is_started = false;
	errno = saved_errno;
}

/* The least of @kept that is at least @number, or -1. */
static int service_thread_next_kept(const int *kept, size_t count, int number)
{
	int next = -1;

	for (size_t i = 0; i < count; i++)
		next = kept[i] >= number && (next < 0 || kept[i] < next) ? kept[i] : next;
	return next;
}

int service_thread_unshare_fds(enum role role, const int *kept, size_t count)
{
	int last = -1, result;

	ASSERT(role_current != ROLE_HOST && (role == ROLE_SERVICE || role == ROLE_ISOLATED));
	for (size_t i = 0; i < count; i++)
		last = kept[i] > last ? kept[i] : last;
	/* unshare(CLONE_FILES) would copy the host's fds, and so hold its pipes open. */
	result = (int)sys_call(SYS_close_range, last + 1, ~0U, CLOSE_RANGE_UNSHARE);
	if (result >= 0)
		role_current = role;
	for (int first = 0, next; result >= 0 && first < last; first = next + 1) {
		next = service_thread_next_kept(kept, count, first);
		if (next > first)
			result = (int)sys_call(SYS_close_range, first, next - 1, 0);
	}
	for (int number = 0; result >= 0 && number <= STDERR_FILENO; number++)
		result = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC | O_NONBLOCK);
	return result < 0 ? result : 0;
}
