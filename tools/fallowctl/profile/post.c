/* SPDX-License-Identifier: MIT */
/* Opens a socket for each route, under a name that comes from a random key. */
#include "tools/fallowctl/profile/post.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <glob.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Descriptors that wait here count against the limit of each of the user's processes that sends any, often 1,024. */
#define BACKLOG 100

#define SWEEP_AGE_SECONDS 10

/* Workers may be any user. A standard descriptor may be closed, and the watcher replaces those. */
static int post_listen(struct post_name name, enum post_route route)
{
	const struct sockaddr_un address = post_address(name, route);
	const int lowest = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int listener = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	const mode_t mask = umask(0);
	const bool is_open = !bind(listener, (const struct sockaddr *)&address, sizeof(address)) &&
			     !listen(listener, BACKLOG);

	umask(mask);
	close(lowest);
	if (is_open)
		return listener;
	close(listener);
	return -1;
}

void post_sweep(void)
{
	glob_t found = { 0 };

	glob(POST_PREFIX "*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct sockaddr_un address = { .sun_family = AF_UNIX };
		const int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
		struct stat status;

		snprintf(address.sun_path, sizeof(address.sun_path), "%s", found.gl_pathv[i]);
		/* One that is new may not be listening yet. */
		if (!lstat(address.sun_path, &status) && S_ISSOCK(status.st_mode) &&
		    status.st_uid == geteuid() &&
		    status.st_mtime < time(NULL) - SWEEP_AGE_SECONDS &&
		    connect(probe, (const struct sockaddr *)&address, sizeof(address)) &&
		    errno == ECONNREFUSED)
			unlink(address.sun_path);
		close(probe);
	}
	globfree(&found);
}

struct post post_open(bool short_lived)
{
	struct post post = POST_CLOSED;
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return post;
	post.name.command = getpid();
	post.name.key = random >> (64 - DBL_MANT_DIG) | 1; /* which a setting holds exactly */
	post.sockets[POST_ABSTRACT] = post_listen(post.name, POST_ABSTRACT);
	if (!short_lived)
		post.sockets[POST_IN_TMP] = post_listen(post.name, POST_IN_TMP);
	return post;
}

void post_close(struct post *post)
{
	if (post->sockets[POST_IN_TMP] >= 0)
		unlink(post_address(post->name, POST_IN_TMP).sun_path);
	for (enum post_route route = 0; route < POST_ROUTE_COUNT; route++) {
		close(post->sockets[route]);
		post->sockets[route] = -1;
	}
}
