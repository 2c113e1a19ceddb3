/* SPDX-License-Identifier: MIT */
/* Tries each route to the watcher in turn. */
#include "profile/handover.h"

#include <string.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"

/* The post fills up only while processes start faster than their profiles can be saved, or the watcher is stopped. */
#define PATIENCE (5 * SECOND)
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
static bool handover_is_safe(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !sys_call(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       (peer.pid == post.command || !peer.uid || peer.uid == sys_call(SYS_geteuid));
}

static long handover_write(int connection, int file)
{
	union handover_control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(file)),
						       .cmsg_level = SOL_SOCKET,
						       .cmsg_type = SCM_RIGHTS } };
	struct iovec key = { &post.key, sizeof(post.key) };
	const struct msghdr message = { .msg_iov = &key,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };

	memcpy(control.bytes + CMSG_LEN(0), &file, sizeof(file));
	return sys_call(SYS_sendmsg, connection, &message, MSG_NOSIGNAL);
}

/* Returns a negative errno for a failure. */
static long handover_try(enum post_route route, int file)
{
	const int connection = (int)sys_call(SYS_socket, AF_UNIX,
					     SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	long result = sys_call(SYS_connect, connection, &addresses[route], sizeof(*addresses));

	if (!result)
		result = handover_is_safe(connection) ? handover_write(connection, file) : -EPERM;
	io_close(connection);
	return result;
}

/* The watcher hangs up on a sender that is slow, if many others come meanwhile. */
static bool handover_may_retry(long result)
{
	return result == -EAGAIN || result == -EPIPE || result == -ECONNRESET ||
	       result == -ETOOMANYREFS;
}

bool handover_send(int file)
{
	const uint64_t deadline = clock_now() + PATIENCE;
	long result = -ENOENT;

	for (enum post_route route = 0; route < POST_ROUTE_COUNT && result < 0; route++) {
		while (handover_may_retry(result = handover_try(route, file)) &&
		       clock_now() < deadline)
			clock_sleep(RETRY_PAUSE);
	}
	return result >= 0;
}
