/* SPDX-License-Identifier: MIT */
/* Anybody can connect, so nothing is taken without the key, and no caller is waited for. */
#include "tools/fallowctl/profile/porter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "tools/fallowctl/cli/array.h"

/* Parcels take memory, so past this many the senders wait. */
#define PARCELS_MAX 512

/* A post's socket holds fewer callers than this, so the first of a flood cannot keep the watcher here. */
#define ACCEPTS_MAX 128

/* If the process could shorten the file, reading it would be SIGBUS. The mapping costs no descriptor. */
static struct mirror_view porter_view(int file)
{
	struct mirror_view mirror = { MAP_FAILED, 0 };
	struct stat status;

	if (!fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) && !fstat(file, &status) &&
	    (size_t)status.st_size >= PROFILE_STORE_FIRST)
		mirror = (struct mirror_view){ mmap(NULL, sizeof(struct mirror), PROT_READ,
						    MAP_SHARED, file, 0),
					       (size_t)status.st_size };
	if (mirror.head == MAP_FAILED)
		return (struct mirror_view){ 0 };
	if (mirror.head->size == sizeof(struct mirror))
		return mirror;
	parcel_discard(mirror);
	return (struct mirror_view){ 0 };
}

void parcel_discard(struct mirror_view mirror)
{
	if (mirror.head)
		munmap((void *)mirror.head, sizeof(*mirror.head));
}

static void porter_keep(struct porter *porter, int caller, int file)
{
	struct ucred peer;
	struct mirror_view mirror;

	if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    !peer.pid || !(mirror = porter_view(file)).head)
		return;
	*ARRAY_APPEND(porter->parcels, porter->count) = (struct parcel){ peer.pid, mirror };
	eventfd_write(porter->bell, 1);
}

/* Hangs up on the caller, unless it has yet to send. */
static void porter_hear(struct porter *porter, int *caller)
{
	union handover_control control = { .bytes = "" };
	uint64_t key = 0;
	struct iovec text = { &key, sizeof(key) };
	/* There is room for just one descriptor, and the kernel closes any others. */
	struct msghdr message = { .msg_iov = &text,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	int file = -1;

	if (*caller < 0 || (recvmsg(*caller, &message, MSG_DONTWAIT) < 0 && errno == EAGAIN))
		return;
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&file, control.bytes + CMSG_LEN(0), sizeof(file));
	if (key == porter->post->name.key)
		porter_keep(porter, *caller, file);
	close(file);
	close(*caller);
	*caller = -1;
}

static bool porter_watch(const struct porter *porter, int socket)
{
	return !epoll_ctl(porter->events, EPOLL_CTL_ADD, socket,
			  &(struct epoll_event){ .events = EPOLLIN });
}

/* One that is silent waits in the place of the oldest such, who has either sent by the shutdown or will call again. */
static void porter_admit(struct porter *porter, int caller)
{
	int *place = &porter->callers[porter->next_caller];

	porter_hear(porter, &caller);
	if (caller < 0)
		return;
	shutdown(*place, SHUT_RD);
	porter_hear(porter, place);
	close(*place);
	*place = caller;
	porter_watch(porter, caller);
	porter->next_caller = (porter->next_caller + 1) % PORTER_CALLERS_MAX;
}

/* Returns false if accepting has failed. */
static bool porter_serve(struct porter *porter)
{
	bool is_well = true;

	for (size_t i = 0; i < PORTER_CALLERS_MAX; i++)
		porter_hear(porter, &porter->callers[i]);
	for (enum post_route route = 0; route < POST_ROUTE_COUNT; route++) {
		const int socket = porter->post->sockets[route];

		for (size_t i = 0; socket >= 0 && i < ACCEPTS_MAX; i++) {
			const int caller = accept(socket, NULL, NULL);

			if (caller < 0) {
				is_well &= errno == EAGAIN;
				break;
			}
			porter_admit(porter, caller);
		}
	}
	return is_well;
}

static void *porter_main(void *data)
{
	struct porter *porter = data;

	for (;;) {
		bool is_well;

		poll(&(struct pollfd){ .fd = porter->events, .events = POLLIN }, 1, -1);
		pthread_mutex_lock(&porter->lock);
		while (porter->count >= PARCELS_MAX)
			pthread_cond_wait(&porter->emptied, &porter->lock);
		is_well = porter_serve(porter);
		pthread_mutex_unlock(&porter->lock);
		if (!is_well)
			clock_sleep(10 * MILLISECOND);
	}
	return NULL;
}

bool porter_start(struct porter *porter, const struct post *post)
{
	bool has_socket = false;
	pthread_t thread;

	*porter = (struct porter){ .post = post,
				   .bell = -1,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .emptied = PTHREAD_COND_INITIALIZER };
	memset(porter->callers, -1, sizeof(porter->callers));
	if (!post->name.key)
		return false;
	porter->bell = eventfd(0, EFD_NONBLOCK);
	porter->events = epoll_create1(0);
	for (enum post_route route = 0; route < POST_ROUTE_COUNT; route++)
		has_socket |= porter_watch(porter, post->sockets[route]);
	return has_socket && porter->bell >= 0 &&
	       !pthread_create(&thread, NULL, porter_main, porter);
}

size_t porter_collect(struct porter *porter, struct parcel **parcels)
{
	size_t count;

	pthread_mutex_lock(&porter->lock);
	porter_serve(porter);
	if (porter->count)
		eventfd_read(porter->bell, &(eventfd_t){ 0 });
	*parcels = porter->parcels;
	count = porter->count;
	porter->parcels = NULL;
	porter->count = 0;
	pthread_cond_signal(&porter->emptied);
	pthread_mutex_unlock(&porter->lock);
	return count;
}
