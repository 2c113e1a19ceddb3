/* SPDX-License-Identifier: MIT */
/* The porter: a thread of the watcher's that takes in mirrors, so that no process waits while a profile is saved. */
#ifndef FALLOWCTL_PROFILE_PORTER_H
#define FALLOWCTL_PROFILE_PORTER_H

#include <pthread.h>

#include "profile/mirror.h"
#include "tools/fallowctl/profile/post.h"

#define PORTER_CALLERS_MAX 16

struct parcel {
	pid_t pid;
	struct mirror_view mirror;
	int waiter; /* in place of a mirror, the connection of one that waits for saves; or negative */
};

struct porter {
	const struct post *post;
	int bell;   /* an eventfd that is readable when parcels wait; or negative */
	int events; /* an epoll of the post's sockets and the callers */

	pthread_mutex_t lock;		 /* guards the rest */
	int callers[PORTER_CALLERS_MAX]; /* connections that have yet to send, or negative */
	size_t next_caller;
	struct parcel *parcels;
	size_t count;
	bool has_refused;
};

/* These return false for a failure. porter_collect() needs only the first to have been called. */
bool porter_prepare(struct porter *porter, const struct post *post);
bool porter_start(struct porter *porter);

/* Gives every parcel that has been sent by now, in an array to be freed. Returns their number. */
size_t porter_collect(struct porter *porter, struct parcel **parcels);

void porter_drop_view(struct mirror_view mirror);

#endif
