/* SPDX-License-Identifier: MIT */
/* The stats server's thread: a client of the service, in the supervisor's table of file descriptors. */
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
#include "base/message.h"
#include "base/threads/fork.h"
#include "dump/ask.h"
#include "dump/copy.h"
#include "dump/inspect.h"
#include "dump/stats_client.h"
#include "dump/trim.h"
#include "profile/sampler.h"
#include "service/service.h"
#include "service/thread.h"

#define PATIENCE_SECONDS 2

enum stats_server_use {
	SERVER_UNDECIDED,
	SERVER_NEEDED,
	SERVER_USELESS,
};

static struct {
	struct service_thread thread;
	_Atomic(enum stats_server_use) use;
	int stop_event;
} server;

/* One question, and the pipe that its asker reads. */
struct call {
	uint64_t ticket;
	int pipe;
};

/*
 * Only Yama's scope 1 calls for a server: it just keeps a user's programs apart, while a higher scope is
 * the administrator's refusal. Nor does a user namespace, whose owner may debug what is in it.
 */
static bool stats_server_is_of_use(void)
{
	char map[64];
	uint64_t scope;

	return !seccomp_is_active() &&
	       proc_read_number("/proc/sys/kernel/yama/ptrace_scope", "", &scope) && scope == 1 &&
	       !io_read_text("/proc/thread-self/uid_map", map, sizeof(map)) &&
	       strstr(map, " 4294967295\n");
}

/*
 * Returns whether @fd is ready. It gives up after @patience, unless that is NULL; when the supervisor
 * stops it; and under a filter, which might kill on whatever comes next.
 */
static bool stats_server_wait(int fd, short wanted, struct timespec *patience)
{
	struct pollfd events[] = {
		{ .fd = server.stop_event, .events = POLLIN },
		{ .fd = fd, .events = wanted },
	};

	while (!seccomp_is_active()) {
		const long ready =
			sys_call(SYS_ppoll, events, ARRAY_SIZE(events), patience, NULL, 0);

		if (ready != -EINTR)
			return ready > 0 && !events[0].revents && !seccomp_is_active();
	}
	return false;
}

/* A service thread blocks SIGPIPE. */
static bool stats_server_write(int connection, struct span rest)
{
	while (rest.size &&
	       stats_server_wait(connection, POLLOUT, &(struct timespec){ PATIENCE_SECONDS, 0 })) {
		const long written = sys_call(SYS_write, connection, rest.start, rest.size);

		if (written < 0)
			break;
		rest = span_between(rest.start + written, span_end(rest));
	}
	return !rest.size;
}

/* Returns whether the rest of the answer should follow. */
static bool stats_server_send(struct call call, int status, struct span answer)
{
	struct stats_reply reply = { call.ticket, status };

	return stats_server_write(call.pipe, SPAN_OF(&reply)) && !status &&
	       stats_server_write(call.pipe, answer);
}

/* The lock keeps the store from moving during the copy, or the program's data might take its place. */
static void stats_server_send_profile_store(struct call call, const struct process *self)
{
	struct profile_store copy;
	int status;

	/* Until sampling is on, a fork does not wait for the lock. */
	if (!sampler_is_on()) {
		stats_server_send(call, -ENODATA, (struct span){ 0 });
		return;
	}
	lock_acquire(&profile_store.lock);
	status = copy_profile_store(&copy, self);
	lock_release(&profile_store.lock);
	if (stats_server_send(call, status, SPAN_OF(&copy)))
		stats_server_write(call.pipe, (struct span){ copy.mapping.start, copy.used });
	copy_free(&copy);
}

/* The asker may have opened the pipes before the process, or the administrator, shut debuggers out. */
static void stats_server_answer(struct call call, uint64_t question)
{
	const union stats_window window = { question };
	struct adoption_control control;
	struct inspection inspection;
	struct process self;

	if (sys_call(SYS_prctl, PR_GET_DUMPABLE, 0, 0, 0, 0) != 1 || !stats_server_is_of_use() ||
	    process_open(&self, 0, NULL)) {
		stats_server_send(call, -EPERM, (struct span){ 0 });
		return;
	}
	if (question == STATS_RELEASE)
		stats_server_send(call, 0, SPAN_OF(&self.descriptor.release));
	else if (question == STATS_INSPECTION)
		stats_server_send(call, inspection_take(&inspection, &self), SPAN_OF(&inspection));
	else if (question == STATS_PROFILE_STORE)
		stats_server_send_profile_store(call, &self);
	else if (question == STATS_COLD_CONTROL || question == STATS_TRIM)
		stats_server_send(call, trim_visit_control(&self, &control, question == STATS_TRIM),
				  SPAN_OF(&control));
	else if (window.kind == STATS_WINDOW)
		stats_server_send(call,
				  ask_process(&self, (struct window){ window.id, window.interval,
								      window.has_begun }),
				  (struct span){ 0 });
	else
		stats_server_send(call, -EINVAL, (struct span){ 0 });
	process_close(&self);
}

/* Returns a file descriptor for a new pipe, or a negative errno. The process may change its user later. */
static int stats_server_make_pipe(enum stats_pipe which)
{
	int ends[2], result = (int)sys_call(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK);

	if (result)
		return result;
	result = (int)sys_call(SYS_fchmod, ends[0], DEFFILEMODE);
	if (!result)
		result = (int)sys_call(SYS_fcntl, ends[which == STATS_ANSWER], F_DUPFD_CLOEXEC,
				       which);
	/* The questions' writer stays open, since a pipe with no writer would always be ready. */
	if (result < 0 || which == STATS_ANSWER)
		io_close(ends[1]);
	io_close(ends[0]);
	return result;
}

static void stats_server_take_call(const struct stats_request *request)
{
	struct call call = { request->ticket, -1 };
	struct stat status;
	int fresh;

	if (sys_call(SYS_fstat, STATS_ANSWER, &status) || status.st_ino != request->answer_pipe ||
	    (fresh = stats_server_make_pipe(STATS_ANSWER)) < 0)
		return;
	call.pipe = (int)sys_call(SYS_fcntl, STATS_ANSWER, F_DUPFD_CLOEXEC, 0);
	sys_call(SYS_dup3, fresh, STATS_ANSWER, O_CLOEXEC);
	io_close(fresh);
	if (call.pipe >= 0)
		stats_server_answer(call, request->question);
	io_close(call.pipe);
}

static void stats_server_run(UNUSED struct service_thread *thread)
{
	struct stats_request request;

	ASSERT(role_current == ROLE_SERVICE);
	while (stats_server_wait(STATS_QUESTIONS, POLLIN, NULL)) {
		if (sys_call(SYS_read, STATS_QUESTIONS, &request, sizeof(request)) ==
		    sizeof(request))
			stats_server_take_call(&request);
	}
}

/* Makes the pipe @which at its own number. Fails if that number is in use. */
static bool stats_server_place_pipe(enum stats_pipe which)
{
	const int number = stats_server_make_pipe(which);

	if (number != (int)which)
		io_close(number);
	return number == (int)which;
}

static bool stats_server_start(void)
{
	server.thread =
		(struct service_thread){ .name = STATS_SERVER_NAME, .run = stats_server_run };
	return stats_server_place_pipe(STATS_QUESTIONS) && stats_server_place_pipe(STATS_ANSWER) &&
	       (server.stop_event = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC)) >= 0 &&
	       !service_thread_start(&server.thread);
}

static enum service_need stats_server_need(void)
{
	if (!service_is_open() || server.use == SERVER_USELESS)
		return SERVICE_IDLE;
	return server.use == SERVER_NEEDED ? SERVICE_RESIDENT : SERVICE_BUSY;
}

static uint64_t stats_server_tend(void)
{
	if (stats_server_need() != SERVICE_IDLE && !server.thread.is_started)
		server.use = role_current == ROLE_SERVICE && stats_server_is_of_use() &&
					     stats_server_start() ?
				     SERVER_NEEDED :
				     SERVER_USELESS;
	return NEVER;
}

/* Its file descriptors go with the supervisor's table. */
static void stats_server_stop(void)
{
	const uint64_t one = 1;

	if (!server.thread.is_started)
		return;
	io_write_all(server.stop_event, (const char *)&one, sizeof(one));
	service_thread_join(&server.thread);
}

static void stats_server_recover(UNUSED enum fork_kind kind)
{
	server.thread.is_started = false;
	server.use = SERVER_UNDECIDED;
}

STARTUP_LAYER static void stats_server_init(void)
{
	static const struct fork_hooks hooks = { .recover = stats_server_recover };
	static const struct service_client client = { .need = stats_server_need,
						      .tend = stats_server_tend,
						      .stop = stats_server_stop };

	fork_register(FORK_STATS, &hooks);
	service_register(SERVICE_STATS, &client);
}
