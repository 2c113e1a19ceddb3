/* SPDX-License-Identifier: MIT */
/*
 * How a process hands a file to fallowctl's watcher: it connects to the watcher's post, and sends the descriptor with a
 * key which shows that it descends from the command. The answer is its id, as the watcher knows it. The key alone
 * asks the watcher to hang up once it has saved every profile, since its container may be about to end.
 */
#ifndef FALLOW_PROFILE_HANDOVER_H
#define FALLOW_PROFILE_HANDOVER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define POST_PREFIX "/tmp/fallow-profile-"

/* The inode of the PID namespace that the kernel starts with. Any other is a container's. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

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
		       POST_PREFIX "%d-%u", (int)post.command, (uint16_t)post.key);
	return address;
}

/* The inode of the caller's, or 0 if /proc will not say. */
static inline ino_t post_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

static inline bool post_is_in_container(ino_t pid_namespace)
{
	return pid_namespace && pid_namespace != FIRST_PID_NAMESPACE;
}

/* This comes first, and children inherit its effect. */
void handover_prepare(struct post_name post);

/*
 * Sets *@id to this process's in the command's PID namespace, or to 0. It waits for a second at most while the post is
 * full, and in another namespace as long for the answer. A signal handler may call it.
 */
bool handover_send(int file, pid_t *id);

/* Waits for the watcher to save what it has, for ten seconds at most. */
void handover_await_saves(void);

#endif
