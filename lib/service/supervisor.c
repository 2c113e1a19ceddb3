/* SPDX-License-Identifier: MIT */
/* The supervisor's loop. It ends on idleness, dismissal, the anchor's death or a late filter. */
#include "service/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "service/anchor.h"
#include "service/service.h"
#include "service/thread.h"

/* How long it stays while idle, so that occasional work does not start a new thread each time. */
#define LINGER SECOND

_Atomic bool supervisor_must_stay;

/* Opened at once and kept, since it cannot be opened after a setuid(). */
static int pagemap;

int supervisor_pagemap(void)
{
	return role_current == ROLE_SERVICE ? pagemap : -EBADF;
}

/* Returns false if it has retired, and true if it must stop the clients. */
static bool supervisor_serve(void)
{
	uint64_t retire_at = NEVER;

	for (;;) {
		const unsigned int flags =
			atomic_fetch_and(&service.flags, ~(unsigned int)SERVICE_REQUESTED);
		unsigned int quiet = SERVICE_RUNNING;
		uint64_t next;

		if ((flags & SERVICE_DISMISSED) || !anchor_is_held() ||
		    seccomp_late_filter == SECCOMP_ARRIVED)
			return true;
		next = service_tend_clients();
		if (supervisor_must_stay || service_find_need() != SERVICE_IDLE)
			retire_at = NEVER;
		else if (retire_at == NEVER || (flags & SERVICE_REQUESTED))
			retire_at = clock_now() + LINGER;
		else if (clock_now() >= retire_at &&
			 atomic_compare_exchange_strong(&service.flags, &quiet, 0))
			return false;
		anchor_sleep(&service.flags, SERVICE_RUNNING, clock_earlier(next, retire_at));
	}
}

/*
 * A process's exit status is its last thread's. If the host's only thread has died, by the exit
 * system call or by a filter that kills threads, the supervisor ends in the same way.
 */
static void supervisor_follow_main_thread(void)
{
	const long process = sys_call(SYS_getpid);
	const uint64_t default_action[4] = { (uintptr_t)SIG_DFL };
	uint64_t threads, status, signals;

	if (role_anchor != process ||
	    !proc_read_stat("/proc/self/stat", PROC_STAT_THREADS, &threads) || threads != 2 ||
	    !proc_read_stat("/proc/self/stat", PROC_STAT_EXIT_CODE, &status))
		return;
	if (WIFSIGNALED(status)) {
		signals = UINT64_C(1) << (WTERMSIG(status) - 1);
		sys_call(SYS_rt_sigaction, WTERMSIG(status), default_action, NULL, sizeof(signals));
		sys_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, NULL, sizeof(signals));
		sys_call(SYS_tgkill, process, sys_call(SYS_gettid), WTERMSIG(status));
	}
	sys_call(SYS_exit_group, WEXITSTATUS(status));
}

static void supervisor_run(UNUSED struct service_thread *thread)
{
	service_thread_unshare_fds(ROLE_SERVICE, NULL, 0);
	pagemap = io_open("/proc/thread-self/pagemap", O_RDONLY);
	if (!supervisor_serve())
		return;
	service_stop_clients();
	if (!anchor_is_held())
		supervisor_follow_main_thread();
	/* A client raises its need before it makes a request, so clearing the flags loses none. */
	service.flags = 0;
	if (service_find_need() != SERVICE_IDLE)
		service_request();
	sys_futex_wake_all(&service.flags);
}

static struct service_thread supervisor = { .name = "fallow-service", .run = supervisor_run };

int supervisor_start(void)
{
	int error;

	ASSERT(!(service.flags & SERVICE_RUNNING) && !supervisor.is_started);
	service.flags |= SERVICE_RUNNING;
	error = service_thread_start(&supervisor);
	if (error)
		service.flags = SERVICE_REQUESTED;
	return error;
}

bool supervisor_dismiss(uint64_t deadline)
{
	for (unsigned int flags; (flags = service.flags) & SERVICE_RUNNING;) {
		if (!atomic_compare_exchange_strong(&service.flags, &flags,
						    flags | SERVICE_DISMISSED))
			continue;
		anchor_wake();
		if (clock_now() >= deadline)
			return false;
		sys_futex_wait(&service.flags, flags | SERVICE_DISMISSED, deadline);
	}
	return true;
}

void supervisor_join(void)
{
	if (!(service.flags & SERVICE_RUNNING))
		service_thread_join(&supervisor);
}

void supervisor_await_exit(void)
{
	if (!(service.flags & SERVICE_RUNNING))
		service_thread_await_exit(&supervisor);
}

void supervisor_forget_in_child(void)
{
	supervisor.is_started = false;
	supervisor_must_stay = false;
	service.flags = 0;
	service_threads = 0;
	service_threads_starting = 0;
}
