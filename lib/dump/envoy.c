/* SPDX-License-Identifier: MIT */
/* The envoy's thread. It lives beside the pager, in the pager's table of descriptors. */
#include "dump/envoy.h"

#include <fcntl.h>
#include <poll.h>

#include "base/helper.h"
#include "base/seccomp.h"
#include "base/startup.h"
#include "base/sys.h"
#include "dump/admit.h"
#include "dump/copy.h"
#include "dump/inspect.h"
#include "dump/trim.h"
#include "trace/sampler.h"

#define BACKLOG 16
#define PATIENCE_SECONDS 2

static struct {
	struct helper thread;
	int listener;
	int stop_event;
	bool started;
} envoy;

enum envoy_wait {
	ENVOY_READY,
	ENVOY_TIRED,
	ENVOY_DISMISSED, /* by the pager, or by a filter, which might kill on whatever comes next */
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

/* A helper blocks SIGPIPE. */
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
static bool envoy_send(int connection, int status, struct span answer)
{
	return envoy_write(connection, SPAN_OF(&status)) && !status &&
	       envoy_write(connection, answer);
}

static void envoy_send_inspection(int connection, const struct process *self)
{
	struct inspection inspection;

	envoy_send(connection, inspection_take(&inspection, self), SPAN_OF(&inspection));
}

/* Were it to move during the copy, the program's data might take its place. */
static void envoy_send_archive(int connection, const struct process *self)
{
	struct archive copy;
	int status;

	/* Until then, a fork does not wait for the lock. */
	if (!sampler_is_on()) {
		envoy_send(connection, -ENODATA, (struct span){ 0 });
		return;
	}
	lock_acquire(&archive.lock);
	status = copy_archive(&copy, self);
	lock_release(&archive.lock);
	if (envoy_send(connection, status, SPAN_OF(&copy)))
		envoy_write(connection, (struct span){ copy.mapping.start, copy.used });
	copy_free(&copy);
}

static void envoy_send_desk(int connection, const struct process *self, bool asks)
{
	struct loan_desk desk;

	envoy_send(connection, trim_visit_desk(self, &desk, asks), SPAN_OF(&desk));
}

static void envoy_answer(int connection)
{
	enum envoy_question question;
	struct process self;

	if (!admit(connection) || envoy_wait_briefly(connection, POLLIN) != ENVOY_READY ||
	    envoy_receive(connection, SPAN_OF(&question)) || process_open(&self, 0, NULL))
		return;
	if (question == ENVOY_RELEASE)
		envoy_send(connection, 0, SPAN_OF(&self.beacon.release));
	else if (question == ENVOY_INSPECTION)
		envoy_send_inspection(connection, &self);
	else if (question == ENVOY_ARCHIVE)
		envoy_send_archive(connection, &self);
	else if (question == ENVOY_DESK || question == ENVOY_TRIM)
		envoy_send_desk(connection, &self, question == ENVOY_TRIM);
}

static void envoy_run(struct helper *thread)
{
	(void)thread;
	while (envoy_wait(envoy.listener, POLLIN, NULL) == ENVOY_READY) {
		const int connection = (int)sys_call(SYS_accept4, envoy.listener, NULL, NULL,
						     SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (connection >= 0) {
			envoy_answer(connection);
			sys_close(connection);
		} else if (connection != -EAGAIN) {
			/* The machine is short of something, and the listener is still ready. */
			envoy_wait_briefly(-1, 0);
		}
	}
	sys_close(envoy.listener);
}

static void envoy_start(void)
{
	struct sockaddr_un address;
	const socklen_t length = envoy_address(getpid(), &address);

	envoy.started = false;
	if (!admit_is_open())
		return;
	envoy.thread = (struct helper){ .name = "fallow-envoy", .run = envoy_run };
	envoy.stop_event = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC);
	envoy.listener =
		(int)sys_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	envoy.started = envoy.stop_event >= 0 && envoy.listener >= 0 &&
			!bind(envoy.listener, (struct sockaddr *)&address, length) &&
			!listen(envoy.listener, BACKLOG) && !helper_start(&envoy.thread);
	if (!envoy.started) {
		sys_close(envoy.listener);
		sys_close(envoy.stop_event);
	}
}

static void envoy_stop(void)
{
	const uint64_t one = 1;

	if (!envoy.started)
		return;
	sys_write_all(envoy.stop_event, (const char *)&one, sizeof(one));
	helper_join(&envoy.thread);
}

STARTUP_LAYER static void envoy_init(void)
{
	static const struct pager_companion companion = { .start = envoy_start,
							  .stop = envoy_stop };

	pager_set_companion(PAGER_ENVOY, &companion);
}
