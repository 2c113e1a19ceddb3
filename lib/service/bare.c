/* SPDX-License-Identifier: MIT */
/* A bare thread's memory is its stack, and then its TLS on both sides of its thread pointer. */
#include "service/bare.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>

#include "base/kernel/clock.h"
#include "base/kernel/dispose.h"
#include "base/kernel/inject.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "service/thread.h"

#define STACK_SIZE (128 * KIB)

#define CLONE_FLAGS                                                                         \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

static typeof(clone) *libc_clone;

void bare_thread_prepare(void)
{
	libc_clone = LIBC(clone);
}

static int bare_thread_main(void *argument)
{
	struct bare_thread *thread = argument;

	role_current = ROLE_BESIDE_HOST;
	thread->run(thread);
	return 0;
}

int bare_thread_start(struct bare_thread *thread)
{
	const size_t tls_size = service_thread_tls_size();
	const uint64_t all = UINT64_MAX;
	const int saved_errno = errno;
	uint64_t blocked;
	void **pointer;
	int error;

	thread->memory.size = STACK_SIZE + 2 * tls_size;
	error = inject_failure(INJECT_THREAD) ?: sys_map(&thread->memory, SYS_PLACE_ANYWHERE);
	if (error)
		return error;
	pointer = (void **)(span_end(thread->memory) - tls_size);
#ifdef __x86_64__
	/* Code finds the thread pointer there. */
	*pointer = pointer;
#endif
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	thread->lasting_id = libc_clone(bare_thread_main, thread->memory.start + STACK_SIZE,
					CLONE_FLAGS, thread, &thread->id, pointer, &thread->id);
	error = thread->lasting_id < 0 ? -errno : 0;
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
	errno = saved_errno;
	if (error)
		dispose(thread->memory);
	return error;
}

void bare_thread_join(struct bare_thread *thread)
{
	const long process = sys_call(SYS_getpid);

	/* The kernel's wake-up is not a private one. */
	for (unsigned int id; (id = thread->id);)
		sys_call(SYS_futex, &thread->id, FUTEX_WAIT, id, NULL);
	for (uint64_t pause = 0; !sys_call(SYS_tgkill, process, thread->lasting_id, 0);
	     pause += MICROSECOND)
		clock_sleep(clock_earlier(pause, MILLISECOND));
	dispose(thread->memory);
}
