/* SPDX-License-Identifier: MIT */
/* The socket by which the command and its descendants hand the watcher their mirrors. See profile/mirror.h. */
#ifndef FALLOWCTL_PROFILE_POST_H
#define FALLOWCTL_PROFILE_POST_H

#include "profile/mirror.h"

struct post {
	int socket; /* or negative */
	uint64_t key;
};

struct parcel {
	pid_t pid;
	struct mirror_fds fds;
};

/* For the process that is to become the command. It puts the key in the environment. */
struct post post_open(void);

/* Returns false if nothing is waiting. */
bool post_receive(struct post *post, struct parcel *parcel);

#endif
