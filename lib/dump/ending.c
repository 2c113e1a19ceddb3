/* SPDX-License-Identifier: MIT */
/* A process writes its profile once: at exit(), at _exit(), or for a signal that asks it to end. */
#include "dump/ending.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/files/replace.h"
#include "base/kernel/dispose.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "base/threads/scratch-stack.h"
#include "profile/mirror.h"
#include "profile/sampler.h"
#include "service/service.h"

#define STACK_SIZE (8 * MIB)

/* A signal that has interrupted Fallow or the loader is put off, up to this many times. */
#define DELAY MILLISECOND
#define DELAYS_MAX 1000

/* It may still have interrupted the holder of a lock of the C library's. */
#define WRITING_PATIENCE (30 * SECOND)

/* The highest that kernel.pid_max can be. */
#define PID_LIMIT (1 << 22)

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* The signals that dump core are left alone. */
#define CAUGHT (SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM))

/* As the kernel has it. */
struct action {
	void (*handler)(int signal);
	uint64_t rest[3];
};

/* Each is a process's id, so that a child starts afresh. */
static _Atomic pid_t written_by;
static _Atomic pid_t is_whole_in;
static _Atomic pid_t dying;	/* by a signal, once one of its threads has written */
static _Atomic pid_t failed_in; /* to write a profile that FALLOW_PROFILE_REQUIRED insists on */

/*
 * Its id in the command's PID namespace, since those in another would clash. If it cannot learn that, it takes a number
 * that is no process's.
 */
static pid_t ending_process_id(void)
{
	const pid_t learnt = mirror_process_id();
	ino_t namespace;

	if (learnt)
		return learnt;
	namespace = settings.profile_namespace ? post_pid_namespace() : 0;
	return !namespace || namespace == settings.profile_namespace ?
		       getpid() :
		       (pid_t)(PID_LIMIT + clock_now() % SECOND);
}

static void ending_write(void)
{
	const pid_t id = ending_process_id();
	const bool is_owner =
		settings.profile_pid ? settings.profile_pid == id : !fork_generation();
	struct fallow_error error = { .message = "its path is too long" };
	char path[PATH_MAX];
	int result = fallow_filename_expand_for(id, &settings.profile, FILENAME_OWNED, path);
	struct stat file;

	if (!result && !is_owner && replace_descriptor(path) >= 0)
		return;
	/* Any number of processes may share a device such as /dev/null. */
	if (!result && !is_owner && (stat(path, &file) || !S_ISCHR(file.st_mode)))
		result = fallow_filename_expand_for(id, &settings.profile, FILENAME_BORROWED, path);
	if (!result && settings.profile_inode && replace_descriptor(path) >= 0 &&
	    (fstat(replace_descriptor(path), &file) || file.st_ino != settings.profile_inode))
		result = error_set(&error, -EBADF, "the program has closed %s", path);
	if (!result && !fallow_profile_write(0, path, settings.profile_format, &error)) {
		mirror_retire();
		return;
	}
	message_warn("FALLOW_PROFILE: %s", error.message);
	fallow_mirror_note_exit();
	if (is_owner && settings.profile_required)
		failed_in = getpid();
}

/*
 * Under a new filter even a warning might kill the process. The child of a vfork or a raw fork may
 * have locks held by threads that it lacks.
 */
static bool ending_may_write(void)
{
	return !seccomp_has_arrived() && fork_is_known_to_libc();
}

/* In a container the command's end may be the watcher's too. But other threads would run on, after the destructors. */
static bool ending_must_await_watcher(void)
{
	return post_is_in_container(settings.profile_namespace) && !settings.profile_inode &&
	       mirror_process_id() && mirror_process_id() == settings.profile_pid &&
	       role_host_is_alone();
}

/* Leaves the end of the process to the thread that is writing. */
static _Noreturn void ending_stand_by(void)
{
	for (;;)
		clock_sleep(SECOND);
}

static void ending_write_at_exit(UNUSED void *unused)
{
	if (!ending_may_write()) {
		fallow_mirror_note_exit();
		return;
	}
	if (dying == getpid())
		ending_stand_by();
	if (atomic_exchange(&written_by, getpid()) == getpid())
		return;
	if (sampler_was_interrupted()) {
		message_warn(
			"no profile is written: the process is exiting from a signal that interrupted Fallow");
		mirror_retire();
	} else {
		ending_write();
	}
	is_whole_in = getpid();
	if (ending_must_await_watcher())
		handover_await_saves();
	if (dying == getpid())
		ending_stand_by();
}

/* The thread or coroutine may have next to no stack left, and elfutils needs a large one. */
static void ending_call_on_large_stack(void (*function)(void *unused))
{
	struct span stack = { .size = STACK_SIZE };

	if (sys_map(&stack, SYS_PLACE_ANYWHERE)) {
		if (!seccomp_has_tightened())
			message_warn("no profile is written: there is no memory to write it");
		return;
	}
	scratch_stack_call(NULL, function, span_end(stack));
	dispose(stack);
}

int fallow_sampler_exit(int status)
{
	if (profile_store.is_lasting)
		ending_call_on_large_stack(ending_write_at_exit);
	return !status && failed_in && failed_in == getpid() ? EXIT_FAILURE : status;
}

/* In glibc a nested exit() goes on with the handlers that are left, and flushes the streams. */
static void ending_amend_status(int status, UNUSED void *unused)
{
	if (!status)
		exit(EXIT_FAILURE);
}

/* A destructor is not told the status, but a handler that it registers is. */
__attribute__((destructor(101))) static void ending_finish(void)
{
	if (fallow_sampler_exit(EXIT_SUCCESS) && !loader_is_unloading())
		on_exit(ending_amend_status, NULL);
}

/* These signals do not end a namespace's first process. */
bool fallow_fatal_is_wanted(int signal)
{
	return settings.profile.text && signal > 0 && signal <= SIGTERM &&
	       (SIGNAL_BIT(signal) & CAUGHT) && !seccomp_is_expected() && getpid() != 1;
}

static bool ending_signal_later(int signal, uint64_t delay)
{
	const struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
	const struct itimerspec setting = { .it_value = clock_timespec(delay) };
	int timer;

	return !sys_call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) &&
	       !sys_call(SYS_timer_settime, timer, 0, &setting, NULL);
}

static bool ending_has_interrupted_work(void)
{
	const bool was_paused = sampler_set_paused(true);

	sampler_set_paused(was_paused);
	return was_paused || critical_is_entered() || loader_is_entered();
}

static void ending_write_for_signal(UNUSED void *unused)
{
	if (atomic_exchange(&written_by, getpid()) != getpid()) {
		ending_write();
		return;
	}
	while (is_whole_in != getpid())
		clock_sleep(DELAY);
}

static void ending_restore_default(int signal)
{
	sys_call(SYS_rt_sigaction, signal, &(struct action){ .handler = SIG_DFL }, NULL, _NSIG / 8);
}

/* A filter that was not announced may refuse all but the last of these calls. */
static _Noreturn void ending_die(int signal)
{
	ending_restore_default(signal);
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ ~SIGNAL_BIT(signal) }, NULL,
		 _NSIG / 8);
	if (!seccomp_has_arrived())
		sys_call(SYS_tgkill, sys_call(SYS_getpid), sys_call(SYS_gettid), signal);
	for (;;)
		sys_call(SYS_exit_group, 128 + signal);
}

void fallow_fatal_handle(int signal)
{
	static _Atomic unsigned int delays;
	const bool must_wait = ending_has_interrupted_work();

	if (getpid() == 1)
		return;
	if (!profile_store.is_lasting || !ending_may_write())
		ending_die(signal);
	if (must_wait && delays++ < DELAYS_MAX && ending_signal_later(signal, DELAY))
		return;
	if (must_wait)
		ending_die(signal);
	/* Other signals stay open, since a collector may hold the loader's lock while it stops this thread. */
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ CAUGHT }, NULL, _NSIG / 8);
	if (atomic_exchange(&dying, getpid()) == getpid())
		ending_stand_by();
	if (ending_signal_later(SIGKILL, WRITING_PATIENCE))
		ending_call_on_large_stack(ending_write_for_signal);
	ending_die(signal);
}

static enum service_need ending_need(void)
{
	return SERVICE_IDLE;
}

/* A filter may forbid what the handler needs, so the default actions come back before it does. */
static void ending_settle(void)
{
	const char *obstacle = service.obstacle;

	if (!obstacle || strcmp(obstacle, SECCOMP_OBSTACLE) != 0 || seccomp_has_tightened())
		return;
	for (int signal = 1; signal <= SIGTERM; signal++) {
		struct action action;

		if ((SIGNAL_BIT(signal) & CAUGHT) &&
		    !sys_call(SYS_rt_sigaction, signal, NULL, &action, _NSIG / 8) &&
		    action.handler == fallow_fatal_handle)
			ending_restore_default(signal);
	}
}

STARTUP_LAYER static void ending_init(void)
{
	static const struct service_client client = { .need = ending_need,
						      .settle = ending_settle };

	if (settings.profile.text)
		service_register(SERVICE_ENDING, &client);
}
