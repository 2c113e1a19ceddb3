/* SPDX-License-Identifier: MIT */
/*
 * Fallow's own threads. They are ordinary pthreads so that the C library includes them when the
 * host calls setuid(): a thread made by a bare clone would keep the privileges that it drops.
 */
#include "base/helper.h"

#include <fcntl.h>
#include <link.h>
#include <linux/close_range.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/inject.h"
#include "base/seccomp.h"
#include "base/startup.h"
#include "base/sys.h"

static THREAD_LOCAL const struct helper *current;
static THREAD_LOCAL bool shares_descriptors;
static _Atomic pid_t anchor;

/* The C library carves a thread's static TLS out of its stack, however large the host's is. */
static size_t stack_size = 256 * KIB;

static int helper_make_room_for_tls(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			stack_size += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
	}
	return 0;
}

STARTUP_BASE static void helper_init(void)
{
	dl_iterate_phdr(helper_make_room_for_tls, NULL);
}

static void (*_Atomic preamble)(void);

void helper_set_preamble(void (*function)(void))
{
	preamble = function;
}

static void *helper_main(void *argument)
{
	struct helper *helper = argument;

	if (preamble)
		preamble();
	current = helper;
	shares_descriptors = helper->shares_descriptors;
	prctl(PR_SET_NAME, helper->name);
	helper->run(helper);
	return NULL;
}

int helper_start(struct helper *helper)
{
	int error = inject_failure(INJECT_THREAD);
	pthread_attr_t attributes;
	sigset_t all;

	if (error)
		return error;
	/* Threads that were started from the same struct may be reading it. */
	if (helper->shares_descriptors != (!current || shares_descriptors))
		helper->shares_descriptors = !helper->shares_descriptors;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, align_up(stack_size, 64 * KIB));
	sigfillset(&all);
	/* The caller goes on taking signals: a collector may be stopping it with one. */
	error = pthread_attr_setsigmask_np(&attributes, &all);
	if (!error)
		error = pthread_create(&helper->thread, &attributes, helper_main, helper);
	pthread_attr_destroy(&attributes);
	return -error;
}

void helper_join(const struct helper *helper)
{
	int before;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
	pthread_join(helper->thread, NULL);
	pthread_setcancelstate(before, NULL);
}

const struct helper *helper_current(void)
{
	return current;
}

int helper_leave_host_descriptors(void)
{
	return helper_leave_host_descriptors_but(-1);
}

int helper_leave_host_descriptors_but(int kept)
{
	/* unshare(CLONE_FILES) would copy the host's descriptors, and so hold its pipes open. */
	int result = (int)sys_call(SYS_close_range, kept + 1, ~0U, CLOSE_RANGE_UNSHARE);

	shares_descriptors = result < 0;
	if (result >= 0 && kept > 0)
		result = (int)sys_call(SYS_close_range, 0, kept - 1, 0);
	for (int number = 0; result >= 0 && number <= STDERR_FILENO; number++)
		result = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC | O_NONBLOCK);
	return result < 0 ? result : 0;
}

bool helper_shares_descriptors(void)
{
	return shares_descriptors;
}

void helper_anchor_here(void)
{
	anchor = gettid();
}

int helper_open_host_stderr(void)
{
	char path[48] = "/proc/self/task/", digits[16] = "";
	char *first = &digits[sizeof(digits) - 1];

	/* Only pidfd_getfd() shares the host's file offset, but service filters kill on it. */
	if (!seccomp_is_active()) {
		int process = (int)sys_call(SYS_pidfd_open, getpid(), 0);
		int descriptor = (int)sys_call(SYS_pidfd_getfd, process, STDERR_FILENO, 0);

		sys_close(process);
		if (descriptor >= 0)
			return descriptor;
	}
	/* Those and /proc/self/fd are the main thread's, which may have exited. See message.h on printf(). */
	for (pid_t rest = anchor; rest; rest /= 10)
		*--first = (char)('0' + rest % 10);
	stpcpy(stpcpy(path + strlen(path), first), "/fd/2");
	return sys_open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK);
}
