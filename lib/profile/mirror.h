/* SPDX-License-Identifier: MIT */
/*
 * A mirror: a copy of the profile store that outlives a killed process. It is a file in memory, which each process
 * makes as it starts or is forked, and hands to fallowctl's watcher. Every change to the store is repeated there.
 */
#ifndef FALLOW_PROFILE_MIRROR_H
#define FALLOW_PROFILE_MIRROR_H

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "profile/entries.h"

#define PROFILE_COMMAND_MAX (4 * KIB)

enum mirror_state {
	MIRROR_CURRENT,
	MIRROR_STALE,	 /* it could not grow */
	MIRROR_NEEDLESS, /* the process has written its own profile, or has no watcher */
};

/* This takes the place of the store's buckets. The entries follow at their own offsets. */
struct mirror {
	uint32_t size; /* of this struct, which tells builds apart */
	enum mirror_state state;
	char arguments[PROFILE_COMMAND_MAX];
	struct profile_store store;
};

_Static_assert(sizeof(struct mirror) <= PROFILE_STORE_FIRST, "it ends before the entries");

/* A process sends these, and FALLOW_PROFILE_KEY to show that it descends from the command. */
struct mirror_fds {
	int file;
	int process; /* a pidfd */
};

union mirror_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct mirror_fds))];
};

/* Where the watcher listens. Any user can see the name, so it gives away only a little of the key. */
static inline struct sockaddr_un mirror_address(pid_t command, uint64_t key)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "fallow-profile-%d-%u",
		       (int)command, (unsigned int)(key % 1000));
	return address;
}

/* Gives this process one, if there is a watcher. These two take the store's lock. */
void mirror_open(void);
void mirror_retire(void);

/* These need it. They repeat the store's totals, and @bytes of its entries or else its moments. */
void mirror_update(struct span bytes);
void mirror_update_moments(void);

#endif
