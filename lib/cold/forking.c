/* SPDX-License-Identifier: MIT */
/*
 * The forking thread holds cold_ranges_lock throughout, so no page is taken and what it has touched stays. It
 * touches all that the C library will in the child, before Fallow's handler, which is the first.
 *
 * Every page is put back first without malloc's preload, where the child could not be given its fds, or where
 * another thread stays inside the gate.
 */
#include "cold/forking.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/single_threaded.h>
#include <sys/uio.h>

#include "base/files/io.h"
#include "base/kernel/seccomp.h"
#include "base/loader/exports.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/scratch-stack.h"
#include "cold/cow.h"
#include "cold/gate.h"
#include "cold/heir.h"
#include "cold/host.h"
#include "cold/loop.h"
#include "cold/pins.h"
#include "cold/registration.h"
#include "cold/request.h"
#include "cold/scope.h"
#include "region/adoption.h"
#include "service/service.h"

/* From Linux 6.9. */
#define PIDFD_OF_THREAD O_EXCL

/* What the child may use of its stack and its TLS, on either side of where it is. */
#define NEARBY (32 * KIB)

/* The C library keeps each thread's values in blocks of this many keys. The first block is in its record of the thread. */
#define KEYS_IN_BLOCK 32

/* For the child's two userfaultfds. */
#define SPARE_FDS 2

/* The fork under way. */
static struct {
	bool is_shared; /* the child inherits the cold pages */
	bool can_start_threads;
	bool holds_streams;
	bool is_sealed;
	uint64_t signals;	/* as they were before that */
	struct inherit_fds fds; /* in the host's table */
	int spares[SPARE_FDS];
} forking;

/* The raw fork that this thread is in. */
static THREAD_LOCAL struct {
	bool is_locked;
	uint64_t signals;
} raw;

static void forking_fetch_around(const void *address)
{
	cold_host_fetch((struct span){ (char *)address - NEARBY, 2 * NEARBY });
}

/* The child resets the lock of each. */
static void forking_fetch_streams(void)
{
	FILE *const *all = exports_address(exports_libc(), "_IO_list_all");

	stream_list_lock();
	for (const FILE *stream = all ? *all : NULL; stream; stream = stream->_chain) {
		(void)*(const volatile char *)stream;
		if (!stream->_lock)
			continue;
		(void)*(const volatile char *)stream->_lock;
		(void)((const volatile char *)stream->_lock)[2 * sizeof(void *) - 1];
	}
	stream_list_unlock();
}

static void forking_fetch_values(const char *record)
{
	const uint32_t *field = exports_address(exports_libc(), "_thread_db_pthread_specific");
	char *blocks[PTHREAD_KEYS_MAX / KEYS_IN_BLOCK];
	const struct iovec here = { blocks, sizeof(blocks) },
			   there = { (char *)record + field[2], sizeof(blocks) };

	if (sys_call(SYS_process_vm_readv, sys_call(SYS_gettid), &here, 1L, &there, 1L, 0L) !=
	    sizeof(blocks))
		return;
	for (size_t i = 1; i < ARRAY_SIZE(blocks); i++) {
		if (blocks[i] && (uintptr_t)blocks[i] < PTRDIFF_MAX)
			cold_host_fetch(
				(struct span){ blocks[i], sizeof(void *) * 2 * KEYS_IN_BLOCK });
	}
}

/* The child clears the other threads' values. The C library describes them for debuggers. False if they cannot be found. */
static bool forking_fetch_thread_values(void)
{
	const struct {
		uintptr_t uses;
		void *destructor;
	} *keys = exports_address(exports_libc(), "__pthread_keys");

	if (keys && !keys[KEYS_IN_BLOCK].uses)
		return true;
	if (seccomp_is_active() || !exports_address(exports_libc(), "_thread_db_pthread_specific"))
		return false;
	pins_visit_threads(forking_fetch_values);
	return true;
}

static int forking_copy_fd(int thread, int fd)
{
	return fd < 0 ? -1 : (int)sys_call(SYS_pidfd_getfd, thread, fd, 0);
}

/* Without the device, the child may be unable to serve its pages, and then puts them back. */
static bool forking_copy_fds(void)
{
	const int thread = seccomp_is_active() ?
				   -EPERM :
				   (int)sys_call(SYS_pidfd_open, registration.faults.thread.id,
						 PIDFD_OF_THREAD);
	bool has_all = true;

	forking.fds.device = thread < 0 ? -1 : forking_copy_fd(thread, cold_loop_fds.device);
	for (size_t i = 0; i < SPILL_FILES_MAX; i++) {
		forking.fds.files[i] =
			thread < 0 ? -1 : forking_copy_fd(thread, cold_loop_fds.files[i]);
		has_all &= forking.fds.files[i] >= 0 || cold_loop_fds.files[i] < 0;
	}
	io_close(thread);
	for (size_t i = 0; i < SPARE_FDS; i++) {
		forking.spares[i] = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC);
		has_all &= forking.spares[i] >= 0;
	}
	return has_all;
}

static void forking_close_spares(void)
{
	for (size_t i = 0; i < SPARE_FDS; i++)
		io_close(forking.spares[i]);
}

static void forking_end_sharing(void)
{
	forking.is_shared = false;
	cold_request_make((struct cold_request){ .kind = COLD_REQUEST_END_FORK });
	forking_close_spares();
	io_close(forking.fds.device);
	for (size_t i = 0; i < SPILL_FILES_MAX; i++)
		io_close(forking.fds.files[i]);
}

static void forking_restore_all(void)
{
	if (registration.withheld)
		cold_request_make(
			(struct cold_request){ COLD_REQUEST_RELEASE, .span = COLD_EVERYWHERE });
}

/* In the child a handler would read zeros, until the ranges are registered. */
static void forking_seal(void)
{
	const uint64_t all = UINT64_MAX;

	if (!forking.is_shared)
		return;
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &forking.signals, sizeof(all));
	/* Nothing can be restored while the host's own userfaultfd holds an event back from the service. */
	if (!gate_close() &&
	    !cold_request_make((struct cold_request){ .kind = COLD_REQUEST_SETTLE })) {
		forking_end_sharing();
		forking_restore_all();
	} else {
		cold_request_make((struct cold_request){ .kind = COLD_REQUEST_CATCH_UP });
	}
	forking.is_sealed = true;
}

static void forking_unseal(void)
{
	if (!forking.is_sealed)
		return;
	forking.is_sealed = false;
	gate_open();
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &forking.signals, NULL, sizeof(forking.signals));
}

static void forking_begin(bool may_share)
{
	if (may_share && scope_is_preloaded && cold_request_is_possible()) {
		const bool has_begun = !cold_request_make(
			(struct cold_request){ .kind = COLD_REQUEST_BEGIN_FORK });

		forking.is_shared = forking_copy_fds() && has_begun;
		if (!forking.is_shared)
			forking_end_sharing();
	}
	if (!forking.is_shared)
		forking_restore_all();
	forking_fetch_around(__builtin_frame_address(0));
	forking_fetch_around(__builtin_thread_pointer());
	cow_prepare_fork();
}

static void forking_prepare(void)
{
	/* With hidden threads the C library leaves the streams alone. */
	const bool holds_streams = !__libc_single_threaded && !fork_is_interrupting();
	bool has_fetched;

	/* The holder of the list may be in a stream's callback, and be about to need the other lock. */
	if (holds_streams)
		stream_list_lock();
	cold_request_holds++;
	lock_acquire_for_fork(&cold_ranges_lock, NEVER);
	forking.holds_streams = holds_streams;
	cold_request_holds--;
	has_fetched =
		!registration.withheld || !scope_is_preloaded || forking_fetch_thread_values();
	if (registration.withheld && !fork_may_be_in_handler())
		forking_fetch_streams();
	forking.can_start_threads = !fork_is_interrupting() && !fork_may_be_in_handler();
	forking_begin(has_fetched);
}

static void forking_resume_parent(void)
{
	if (forking.is_shared)
		forking_end_sharing();
	if (forking.holds_streams)
		stream_list_unlock();
	cow_note_fork();
	forking_unseal();
	lock_release_after_fork(&cold_ranges_lock);
}

static void forking_inherit(UNUSED void *unused)
{
	forking_close_spares();
	if (forking.can_start_threads)
		heir_stand_in(&forking.fds);
	else
		heir_restore_child(&forking.fds);
}

static void forking_enter_child(void)
{
	const bool is_shared = forking.is_shared;

	forking.is_shared = false;
	gate_reset_in_child();
	if (!is_shared)
		heir_reset_in_child();
	else if (scratch_stack_run(forking_inherit, NULL))
		forking_inherit(NULL);
}

static void forking_recover(enum fork_kind kind)
{
	if (kind == FORK_RAW && registration.withheld)
		message_abort_plainly(
			"this process was forked behind the C library's back, and lacks its "
			"parent's cold pages; call fork(), or unset FALLOW_COLD",
			NULL);
	lock_release_after_fork(&cold_ranges_lock);
	lock_break(&cold_ranges_lock);
	cold_ranges_are_lent = false;
	forking.is_shared &= kind == FORK_BY_LIBC;
	forking.is_sealed &= kind == FORK_BY_LIBC;
	forking_enter_child();
}

static void forking_resume_child(void)
{
	lock_release_after_fork(&cold_ranges_lock);
	cow_note_fork();
	heir_take_over();
	forking_unseal();
	if (adoption_control.state == ADOPTION_STOPPED)
		service_request();
}

/* A signal handler may make one inside fork(), and then shares that one's preparations. */
void fallow_cold_begin_raw_fork(unsigned long flags, const void *stack)
{
	raw.is_locked = cold_request_lock(&raw.signals);
	if (!raw.is_locked)
		return;
	/* The parent would close the child's fds, or be waiting for it with the lock held. */
	forking_begin(registration.withheld && !(flags & (CLONE_FILES | CLONE_VFORK)));
	if (stack)
		forking_fetch_around(stack);
	forking_seal();
}

void fallow_cold_end_raw_fork(bool is_child)
{
	if (is_child) {
		cold_ranges_are_lent = true;
		forking.can_start_threads = false;
		forking_enter_child();
		cold_ranges_are_lent = false;
	} else if (raw.is_locked && forking.is_shared) {
		forking_end_sharing();
	}
	if (raw.is_locked) {
		forking_unseal();
		cold_request_unlock(raw.signals);
	}
}

STARTUP_LAYER static void forking_init(void)
{
	static const struct fork_hooks hooks = { .prepare = forking_prepare,
						 .seal = forking_seal,
						 .parent = forking_resume_parent,
						 .child = forking_resume_child };
	static const struct fork_hooks first = { .recover = forking_recover };

	if (settings.cold == NEVER)
		return;
	fork_register(FORK_COLD, &hooks);
	fork_register(FORK_COLD_CHILD, &first);
}
