/* SPDX-License-Identifier: MIT */
/* The envoy's thread: a client of the service, in the supervisor's table of descriptors. */
#include "dump/envoy.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "dump/copy.h"
#include "dump/inspect.h"
#include "dump/trim.h"
#include "profile/sampler.h"
#include "service/service.h"
#include "service/thread.h"

#define PATIENCE_SECONDS 2

enum envoy_use {
	ENVOY_UNDECIDED,
	ENVOY_NEEDED,
	ENVOY_USELESS,
};

static struct {
	struct service_thread thread;
	_Atomic(enum envoy_use) use;
	int stop_event;
} envoy;

/* One question, and the pipe that its asker reads. */
struct call {
	uint64_t ticket;
	int pipe;
};

/*
 * Scope 1 only keeps a user's programs apart, where higher ones are the administrator's refusal. The
 * owner of a user namespace may debug what is in it.
 */
static bool envoy_is_of_use(void)
{
	char map[64];
	uint64_t scope;

	return !seccomp_is_active() &&
	       proc_read_number("/proc/sys/kernel/yama/ptrace_scope", "", &scope) && scope == 1 &&
	       !io_read_text("/proc/thread-self/uid_map", map, sizeof(map)) &&
	       strstr(map, " 4294967295\n");
}

enum envoy_wait {
	ENVOY_READY,
	ENVOY_TIRED,
	ENVOY_DISMISSED, /* by the supervisor, or by a filter, which might kill on whatever comes next */
};

/* A @patience of NULL never ends. */
static enum envoy_wait envoy_wait(int descriptor, short wanted, struct timespec *patience)
{
	struct pollfd events[] = {
		{ .fd = envoy.stop_event, .events = POLLIN },
		{ .fd = descriptor, .events = wanted },
	};

	while (!seccomp_is_active()) {
		const long ready =
			sys_call(SYS_ppoll, events, ARRAY_SIZE(events), patience, NULL, 0);

		if (ready == -EINTR)
			continue;
		if (ready < 0 || events[0].revents || seccomp_is_active())
			break;
		return ready ? ENVOY_READY : ENVOY_TIRED;
	}
	return ENVOY_DISMISSED;
}

static enum envoy_wait envoy_wait_briefly(int descriptor, short wanted)
{
	return envoy_wait(descriptor, wanted, &(struct timespec){ PATIENCE_SECONDS, 0 });
}

/* A service thread blocks SIGPIPE. */
static bool envoy_write(int connection, struct span rest)
{
	while (rest.size && envoy_wait_briefly(connection, POLLOUT) == ENVOY_READY) {
		const long written = sys_call(SYS_write, connection, rest.start, rest.size);

		if (written < 0)
			break;
		rest = span_between(rest.start + written, span_end(rest));
	}
	return !rest.size;
}

/* Returns whether the rest of the answer should follow. */
static bool envoy_send(struct call call, int status, struct span answer)
{
	struct envoy_reply reply = { call.ticket, status };

	return envoy_write(call.pipe, SPAN_OF(&reply)) && !status && envoy_write(call.pipe, answer);
}

static void envoy_send_inspection(struct call call, const struct process *self)
{
	struct inspection inspection;

	envoy_send(call, inspection_take(&inspection, self), SPAN_OF(&inspection));
}

/* Were it to move during the copy, the program's data might take its place. */
static void envoy_send_profile_store(struct call call, const struct process *self)
{
	struct profile_store copy;
	int status;

	/* Until then, a fork does not wait for the lock. */
	if (!sampler_is_on()) {
		envoy_send(call, -ENODATA, (struct span){ 0 });
		return;
	}
	lock_acquire(&profile_store.lock);
	status = copy_profile_store(&copy, self);
	lock_release(&profile_store.lock);
	if (envoy_send(call, status, SPAN_OF(&copy)))
		envoy_write(call.pipe, (struct span){ copy.mapping.start, copy.used });
	copy_free(&copy);
}

static void envoy_send_desk(struct call call, const struct process *self, bool asks)
{
	struct adoption_control desk;

	envoy_send(call, trim_visit_desk(self, &desk, asks), SPAN_OF(&desk));
}

/* The asker may have opened the pipes before the process, or the administrator, shut debuggers out. */
static void envoy_answer(struct call call, uint64_t question)
{
	struct process self;

	if (sys_call(SYS_prctl, PR_GET_DUMPABLE, 0, 0, 0, 0) != 1 || !envoy_is_of_use() ||
	    process_open(&self, 0, NULL))
		envoy_send(call, -EPERM, (struct span){ 0 });
	else if (question == ENVOY_RELEASE)
		envoy_send(call, 0, SPAN_OF(&self.beacon.release));
	else if (question == ENVOY_INSPECTION)
		envoy_send_inspection(call, &self);
	else if (question == ENVOY_PROFILE_STORE)
		envoy_send_profile_store(call, &self);
	else if (question == ENVOY_DESK || question == ENVOY_TRIM)
		envoy_send_desk(call, &self, question == ENVOY_TRIM);
	else
		envoy_send(call, -EINVAL, (struct span){ 0 });
}

/* Returns a descriptor for a new pipe, or a negative errno. The process may change its user later. */
static int envoy_make_pipe(enum envoy_pipe which)
{
	int ends[2], result = (int)sys_call(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK);

	if (result)
		return result;
	result = (int)sys_call(SYS_fchmod, ends[0], DEFFILEMODE);
	if (!result)
		result = (int)sys_call(SYS_fcntl, ends[which == ENVOY_ANSWER], F_DUPFD_CLOEXEC,
				       which);
	/* A pipe with no writer would always be ready. That one goes with the supervisor's table. */
	if (result < 0 || which == ENVOY_ANSWER)
		io_close(ends[1]);
	io_close(ends[0]);
	return result;
}

static void envoy_take_call(const struct envoy_request *request)
{
	struct call call = { request->ticket, -1 };
	struct stat status;
	int fresh;

	if (sys_call(SYS_fstat, ENVOY_ANSWER, &status) || status.st_ino != request->answer_pipe ||
	    (fresh = envoy_make_pipe(ENVOY_ANSWER)) < 0)
		return;
	call.pipe = (int)sys_call(SYS_fcntl, ENVOY_ANSWER, F_DUPFD_CLOEXEC, 0);
	sys_call(SYS_dup3, fresh, ENVOY_ANSWER, O_CLOEXEC);
	io_close(fresh);
	if (call.pipe < 0)
		return;
	envoy_answer(call, request->question);
	io_close(call.pipe);
}

static void envoy_run(struct service_thread *thread)
{
	struct envoy_request request;

	(void)thread;
	while (envoy_wait(ENVOY_QUESTIONS, POLLIN, NULL) == ENVOY_READY) {
		if (sys_call(SYS_read, ENVOY_QUESTIONS, &request, sizeof(request)) ==
		    sizeof(request))
			envoy_take_call(&request);
	}
}

/* Only for a number that the table does not have yet. */
static bool envoy_place_pipe(enum envoy_pipe which)
{
	const int number = envoy_make_pipe(which);

	if (number >= 0 && number != (int)which)
		io_close(number);
	return number == (int)which;
}

static bool envoy_start(void)
{
	envoy.thread = (struct service_thread){ .name = ENVOY_NAME, .run = envoy_run };
	return envoy_place_pipe(ENVOY_QUESTIONS) && envoy_place_pipe(ENVOY_ANSWER) &&
	       (envoy.stop_event = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC)) >= 0 &&
	       !service_thread_start(&envoy.thread);
}

static enum service_need envoy_need(void)
{
	if (!service_is_open() || envoy.use == ENVOY_USELESS)
		return SERVICE_IDLE;
	return envoy.use == ENVOY_NEEDED ? SERVICE_RESIDENT : SERVICE_BUSY;
}

static uint64_t envoy_tend(void)
{
	if (envoy_need() != SERVICE_IDLE && !envoy.thread.is_started)
		envoy.use = role_current == ROLE_SERVICE && envoy_is_of_use() && envoy_start() ?
				    ENVOY_NEEDED :
				    ENVOY_USELESS;
	return NEVER;
}

/* Its descriptors go with the supervisor's table. */
static void envoy_stop(void)
{
	const uint64_t one = 1;

	if (!envoy.thread.is_started)
		return;
	io_write_all(envoy.stop_event, (const char *)&one, sizeof(one));
	service_thread_join(&envoy.thread);
}

static void envoy_recover(enum fork_kind kind)
{
	(void)kind;
	envoy.thread.is_started = false;
	envoy.use = ENVOY_UNDECIDED;
}

STARTUP_LAYER static void envoy_init(void)
{
	static const struct fork_hooks hooks = { .recover = envoy_recover };
	static const struct service_client client = { .need = envoy_need,
						      .tend = envoy_tend,
						      .stop = envoy_stop };

	fork_register(FORK_STATS, &hooks);
	service_register(SERVICE_STATS, &client);
}
