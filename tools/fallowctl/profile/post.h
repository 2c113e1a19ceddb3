/* SPDX-License-Identifier: MIT */
/* The sockets at which the command and its descendants hand the watcher their mirrors. See profile/handover.h. */
#ifndef FALLOWCTL_PROFILE_POST_H
#define FALLOWCTL_PROFILE_POST_H

#include "profile/handover.h"

struct post {
	struct post_name name;
	int sockets[POST_ROUTE_COUNT]; /* each may be negative */
};

#define POST_CLOSED ((struct post){ .sockets = { -1, -1 } })

/*
 * For the process that is to become the command. A watcher that is @short_lived
 * might be killed before it could remove a socket from /tmp, and gets none there.
 */
struct post post_open(bool short_lived);

void post_close(struct post *post);

/* Removes the sockets that this user's watchers have left in /tmp, by being killed. */
void post_sweep(void);

#endif
