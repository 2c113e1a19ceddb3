/* SPDX-License-Identifier: MIT */
/* Tries each route to the watcher in turn. */
#include "profile/handover.h"

#include <poll.h>
#include <string.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"

/* The post fills up only while the watcher is starved of the processor, or stopped. */
#define PATIENCE SECOND
#define SAVING_PATIENCE (10 * SECOND)
#define RETRY_PAUSE (10 * MILLISECOND)

static struct post_name post;
static struct sockaddr_un addresses[POST_ROUTE_COUNT];

void handover_prepare(struct post_name name)
{
	post = name;
	for (enum post_route route = 0; route < POST_ROUTE_COUNT; route++)
		addresses[route] = post_address(post, route);
}

/*
 * A stranger's socket would learn this process's addresses. It was the command's own process that began to listen, but
 * its id does not show in another PID namespace.
 */
static bool handover_is_safe(int connection, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return !sys_call(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, peer, &size) &&
	       (peer->uid == sys_call(SYS_geteuid) || !peer->uid || peer->pid == post.command);
}

/* @file may be negative. */
static long handover_write(int connection, int file)
{
	union handover_control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(file)),
						       .cmsg_level = SOL_SOCKET,
						       .cmsg_type = SCM_RIGHTS } };
	struct iovec key = { &post.key, sizeof(post.key) };
	const struct msghdr message = { .msg_iov = &key,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = file < 0 ? 0 : sizeof(control) };

	memcpy(control.bytes + CMSG_LEN(0), &file, sizeof(file));
	return sys_call(SYS_sendmsg, connection, &message, MSG_NOSIGNAL);
}

/* Returns the connection, or a negative errno. */
static int handover_try(enum post_route route, int file, struct ucred *peer)
{
	const int connection = (int)sys_call(SYS_socket, AF_UNIX,
					     SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	long result = sys_call(SYS_connect, connection, &addresses[route], sizeof(*addresses));

	if (!result)
		result = handover_is_safe(connection, peer) ? handover_write(connection, file) :
							      -EPERM;
	if (result < 0)
		io_close(connection);
	return result < 0 ? (int)result : connection;
}

/* The watcher hangs up on a sender that is slow, if many others come meanwhile. */
static bool handover_may_retry(int result)
{
	return result == -EAGAIN || result == -EPIPE || result == -ECONNRESET ||
	       result == -ETOOMANYREFS;
}

static int handover_call(int file, struct ucred *peer)
{
	const uint64_t deadline = clock_now() + PATIENCE;
	int result = -ENOENT;

	for (enum post_route route = 0; route < POST_ROUTE_COUNT && result < 0; route++) {
		while (handover_may_retry(result = handover_try(route, file, peer)) &&
		       clock_now() < deadline)
			clock_sleep(RETRY_PAUSE);
	}
	return result;
}

/* Returns 0 if there is none. The kernel keeps what is left of the time in its argument. */
static pid_t handover_await_answer(int connection, uint64_t patience)
{
	struct timespec rest = clock_timespec(patience);
	pid_t answer = 0;

	while (sys_call(SYS_ppoll, &(struct pollfd){ .fd = connection, .events = POLLIN }, 1, &rest,
			NULL, 0) == -EINTR)
		;
	sys_call(SYS_read, connection, &answer, sizeof(answer));
	return answer;
}

bool handover_send(int file, pid_t *id)
{
	struct ucred peer = { 0 };
	const int connection = handover_call(file, &peer);

	*id = 0;
	if (connection < 0)
		return false;
	*id = peer.pid == post.command ? (pid_t)sys_call(SYS_getpid) :
					 handover_await_answer(connection, PATIENCE);
	io_close(connection);
	return true;
}

void handover_await_saves(void)
{
	const int connection = handover_call(-1, &(struct ucred){ 0 });

	if (connection >= 0)
		handover_await_answer(connection, SAVING_PATIENCE);
	io_close(connection);
}
