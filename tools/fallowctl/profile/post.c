/* SPDX-License-Identifier: MIT */
/* Anybody can connect, so nothing is accepted without the key. */
#include "tools/fallowctl/profile/post.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/environment.h"

/* For a process that has connected, and lost its core before it could send. */
#define PATIENCE_MS 250

/* Descriptors that wait here count against the limit of each of the user's processes that sends any, often 1,024. */
#define BACKLOG 200

static void post_close(struct post *post)
{
	close(post->socket);
	post->socket = -1;
}

/* A filter might kill for these calls, and no process makes a mirror under one. */
struct post post_open(void)
{
	struct post post = { .socket = -1 };
	struct sockaddr_un address;
	int lowest;

	if (prctl(PR_GET_SECCOMP) > 0 ||
	    getrandom(&post.key, sizeof(post.key), 0) != sizeof(post.key))
		return post;
	post.key = post.key >> (64 - DBL_MANT_DIG) | 1; /* which a setting holds exactly */
	address = mirror_address(getpid(), post.key);
	/* A standard descriptor may be closed, and the watcher replaces those. */
	lowest = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	post.socket = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(lowest);
	if (bind(post.socket, (const struct sockaddr *)&address, sizeof(address)) ||
	    listen(post.socket, BACKLOG))
		post_close(&post);
	else
		environment_set("FALLOW_PROFILE_KEY", text_format("%lu", post.key));
	return post;
}

static bool post_read(const struct post *post, int connection, struct parcel *parcel)
{
	union mirror_control control = { .bytes = "" };
	uint64_t key = 0;
	struct iovec text = { &key, sizeof(key) };
	struct msghdr message = { .msg_iov = &text,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct ucred peer;

	parcel->fds = (struct mirror_fds){ -1, -1 };
	poll(&(struct pollfd){ .fd = connection, .events = POLLIN }, 1, PATIENCE_MS);
	if (recvmsg(connection, &message, MSG_DONTWAIT) < 0 ||
	    control.header.cmsg_type != SCM_RIGHTS)
		return false;
	memcpy(&parcel->fds, control.bytes + CMSG_LEN(0),
	       size_min(control.header.cmsg_len - CMSG_LEN(0), sizeof(parcel->fds)));
	if (key == post->key && parcel->fds.process >= 0 &&
	    !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) })) {
		parcel->pid = peer.pid;
		return true;
	}
	close(parcel->fds.file);
	close(parcel->fds.process);
	return false;
}

bool post_receive(struct post *post, struct parcel *parcel)
{
	for (int connection; (connection = accept(post->socket, NULL, NULL)) >= 0;) {
		const bool is_genuine = post_read(post, connection, parcel);

		close(connection);
		if (is_genuine)
			return true;
	}
	/* Or it would be readable for ever. */
	if (errno != EAGAIN && post->socket >= 0) {
		warn("warning: a process that starts from now on and is soon killed will leave no profile");
		post_close(post);
	}
	return false;
}
