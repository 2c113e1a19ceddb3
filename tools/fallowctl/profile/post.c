/* SPDX-License-Identifier: MIT */
/* Opens the post, unless a seccomp filter would not let mirrors reach it. */
#include "tools/fallowctl/profile/post.h"

#include <fcntl.h>
#include <float.h>
#include <limits.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/launch/environment.h"
#include "tools/fallowctl/profile/porter.h"

/* Descriptors that wait here count against the limit of each of the user's processes that sends any, often 1,024. */
#define BACKLOG 100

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

static struct post post_make(bool short_lived)
{
	struct post post = { .name.command = getpid(), .sockets = { -1, -1 } };
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return post;
	post.name.key = random >> (64 - DBL_MANT_DIG) | 1; /* which a setting holds exactly */
	post.sockets[POST_ABSTRACT] = post_listen(post.name, POST_ABSTRACT);
	if (!short_lived)
		post.sockets[POST_IN_TMP] = post_listen(post.name, POST_IN_TMP);
	return post;
}

/*
 * A filter cannot be asked which calls it kills for, so a child plays both the watcher and a process. Returns the
 * number of filters, or 0 if it failed.
 */
static int post_rehearse(void)
{
	const pid_t child = child_start();
	int status;

	if (!child) {
		struct porter porter;
		struct parcel *parcels;
		struct post post;
		int filters;

		prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
		post = post_make(true);
		filters = porter_start(&porter, &post) ? fallow_mirror_rehearse(post.name) : -1;
		_exit(filters > 0 && filters <= UCHAR_MAX && porter_collect(&porter, &parcels) ?
			      filters :
			      0);
	}
	status = child_wait(child, NULL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

struct post post_open(bool short_lived)
{
	const bool is_filtered = prctl(PR_GET_SECCOMP) > 0;
	const int filters = is_filtered ? post_rehearse() : 0;
	const struct post post = is_filtered && !filters ? (struct post){ .sockets = { -1, -1 } } :
							   post_make(short_lived);

	environment_set("FALLOW_PROFILE_KEY", text_format("%lu", post.name.key));
	environment_set("FALLOW_PROFILE_FILTERS", text_format("%d", filters));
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
