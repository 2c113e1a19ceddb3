/* SPDX-License-Identifier: MIT */
/*
 * Its first thread starts a second and exits. /proc then shows it with no memory and no command line, so that tools
 * neither count the host's memory twice nor take the outsider for the host.
 */
#include "service/outsider.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/files/io.h"
#include "base/kernel/dispose.h"
#include "base/kernel/inject.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"

#define STACK_SIZE (256 * KIB)
#define FIRST_STACK_SIZE (16 * KIB)

/* The host could not run a set-user-ID program if another process shared its CLONE_FS. */
#define PROCESS_FLAGS (CLONE_VM | CLONE_FILES | CLONE_UNTRACED)
#define THREAD_FLAGS (PROCESS_FLAGS | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD)

static typeof(clone) *libc_clone;

void outsider_prepare(void)
{
	libc_clone = LIBC(clone);
}

static int outsider_main(void *argument)
{
	const struct outsider *outsider = argument;

	if (!sys_call(SYS_prctl, PR_SET_PDEATHSIG, (long)outsider->farewell, 0L, 0L, 0L) &&
	    !sys_call(SYS_tgkill, outsider->host, outsider->starter, 0))
		outsider->run();
	return (int)sys_call(SYS_exit_group, 0);
}

/* A signal for the host's process group must pass it by, and it must keep no file system busy. */
static int outsider_begin(void *argument)
{
	const struct outsider *outsider = argument;

	sys_call(SYS_setpgid, 0, 0);
	sys_call(SYS_chdir, "/");
	libc_clone(outsider_main, span_end(outsider->stack) - FIRST_STACK_SIZE, THREAD_FLAGS,
		   argument);
	return 0;
}

static void outsider_drop_stack(struct outsider *outsider)
{
	const struct span stack = outsider->stack;

	outsider->stack = (struct span){ 0 };
	dispose(stack);
}

int outsider_start(struct outsider *outsider)
{
	int error;

	outsider->host = (pid_t)sys_call(SYS_getpid);
	outsider->starter = (pid_t)sys_call(SYS_gettid);
	outsider->stack.size = STACK_SIZE + FIRST_STACK_SIZE;
	error = inject_failure(INJECT_THREAD) ?: sys_map(&outsider->stack, SYS_PLACE_ANYWHERE);
	if (error)
		return error;
	error = sys_advise(outsider->stack, MADV_DONTFORK);
	if (!error) {
		outsider->id = libc_clone(outsider_begin, span_end(outsider->stack),
					  PROCESS_FLAGS | CLONE_PIDFD, outsider, &outsider->pidfd);
		error = outsider->id < 0 ? -errno : 0;
	}
	if (error)
		outsider_drop_stack(outsider);
	return error;
}

void outsider_signal(const struct outsider *outsider, int signal)
{
	const pid_t id = outsider->id;

	if (id > 0)
		sys_call(SYS_kill, id, signal);
}

void outsider_join(struct outsider *outsider)
{
	outsider->id = 0;
	while (sys_call(SYS_waitid, P_PIDFD, outsider->pidfd, NULL, WEXITED | __WALL, NULL) ==
	       -EINTR)
		;
	io_close(outsider->pidfd);
	outsider_drop_stack(outsider);
}
