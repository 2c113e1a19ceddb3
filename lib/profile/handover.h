/* SPDX-License-Identifier: MIT */
/*
 * How a process hands a file to fallowctl's watcher: it connects to the watcher's post, and sends the descriptor with a
 * key which shows that it descends from the command.
 */
#ifndef FALLOW_PROFILE_HANDOVER_H
#define FALLOW_PROFILE_HANDOVER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

struct post_name {
	pid_t command; /* FALLOW_PROFILE_PID */
	uint64_t key;  /* FALLOW_PROFILE_KEY */
};

enum post_route {
	POST_ABSTRACT, /* for the watcher's network namespace, whatever the process's root directory */
	POST_IN_TMP, /* for any other */
	POST_ROUTE_COUNT,
};

union handover_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* Any user can see the name, so it gives away only a little of the key. */
static inline struct sockaddr_un post_address(struct post_name post, enum post_route route)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path + (route == POST_ABSTRACT), sizeof(address.sun_path) - 1,
		       "/tmp/fallow-profile-%d-%u", (int)post.command, (uint16_t)post.key);
	return address;
}

/* This comes first, and children inherit its effect. */
void handover_prepare(struct post_name post);

/* Waits while the post is full, for some seconds at most. A signal handler may call it. */
bool handover_send(int file);

#endif
