/* SPDX-License-Identifier: MIT */
/* Puts questions to another process's envoy. */
#include <stdio.h>

#include "base/sys.h"
#include "dump/envoy.h"

/* Long enough to walk a heap of terabytes. */
static const struct timeval patience = { .tv_sec = 30 };

socklen_t envoy_address(pid_t pid, struct sockaddr_un *address)
{
	int length;

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "fallow/%d",
			  (int)pid);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int envoy_receive(int connection, struct span to)
{
	while (to.size) {
		const long got = sys_call(SYS_read, connection, to.start, to.size);

		if (got == -EINTR)
			continue;
		if (got <= 0)
			return got == -EAGAIN ? -ETIMEDOUT : -ECONNRESET;
		to = span_between(to.start + got, span_end(to));
	}
	return 0;
}

/* Anyone may take a name, so the kernel is asked who has. */
static int envoy_connect(int connection, pid_t pid)
{
	struct sockaddr_un address;
	const socklen_t length = envoy_address(pid, &address);
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	if (setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)))
		return -errno;
	if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, length)))
		return errno == EAGAIN ? -ETIMEDOUT : -EPERM;
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != pid)
		return -EPERM;
	return 0;
}

int envoy_ask(pid_t pid, enum envoy_question question)
{
	const int connection = (int)sys_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int result, status = 0;

	if (connection < 0)
		return connection;
	result = envoy_connect(connection, pid);
	if (!result && send(connection, &question, sizeof(question), MSG_NOSIGNAL) < 0)
		result = -ECONNRESET;
	if (!result)
		result = envoy_receive(connection, SPAN_OF(&status));
	if (!result && !status)
		return connection;
	sys_close(connection);
	/* It hangs up on anyone whom it may not answer. */
	if (result)
		return result == -ECONNRESET ? -EPERM : result;
	return envoy_vet(status);
}

int envoy_fetch(pid_t pid, enum envoy_question question, struct span to)
{
	const int connection = envoy_ask(pid, question);
	int result;

	if (connection < 0)
		return connection;
	result = envoy_receive(connection, to);
	sys_close(connection);
	return result;
}
