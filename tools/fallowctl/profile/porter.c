/* SPDX-License-Identifier: MIT */
/* Anybody can connect, so nothing is taken without the key, and no caller is waited for. */
#include "tools/fallowctl/profile/porter.h"

#include <err.h>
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

/* Parcels take memory, and no process is made to wait for the watcher. */
#define PARCELS_MAX 2048

/* A post's socket holds fewer callers than this, so the first of a flood cannot keep the watcher here. */
#define ACCEPTS_MAX 128

/* If the process could shorten the file, reading it would be SIGBUS. The mapping costs no descriptor. */
static struct mirror_view porter_view(int file)
{
	const struct mirror *head;
	struct stat status;

	if (fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) || fstat(file, &status) ||
	    (size_t)status.st_size < PROFILE_STORE_FIRST ||
	    (head = mmap(NULL, sizeof(*head), PROT_READ, MAP_SHARED, file, 0)) == MAP_FAILED)
		return (struct mirror_view){ 0 };
	if (head->size == sizeof(*head))
		return (struct mirror_view){ head, (size_t)status.st_size };
	munmap((void *)head, sizeof(*head));
	return (struct mirror_view){ 0 };
}

void porter_drop_view(struct mirror_view mirror)
{
	if (mirror.head)
		munmap((void *)mirror.head, sizeof(*mirror.head));
}

static void porter_keep(struct porter *porter, struct parcel parcel)
{
	*ARRAY_APPEND(porter->parcels, porter->count) = parcel;
	eventfd_write(porter->bell, 1);
}

static void porter_take_mirror(struct porter *porter, int caller, int file)
{
	struct ucred peer = { 0 };
	struct mirror_view mirror;

	getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	send(caller, &peer.pid, sizeof(peer.pid), MSG_DONTWAIT | MSG_NOSIGNAL);
	if (porter->count >= PARCELS_MAX) {
		if (!porter->has_refused)
			warnx("warning: processes start faster than profiles can be saved, so some that are killed will leave none");
		porter->has_refused = true;
	} else if (peer.pid && (mirror = porter_view(file)).head) {
		porter_keep(porter, (struct parcel){ peer.pid, mirror, -1 });
	}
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
	epoll_ctl(porter->events, EPOLL_CTL_DEL, *caller, NULL);
	if (key == porter->post->name.key && file >= 0)
		porter_take_mirror(porter, *caller, file);
	if (key == porter->post->name.key && file < 0 && !(message.msg_flags & MSG_CTRUNC))
		porter_keep(porter, (struct parcel){ .waiter = *caller });
	else
		close(*caller);
	close(file);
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
		is_well = porter_serve(porter);
		pthread_mutex_unlock(&porter->lock);
		if (!is_well)
			clock_sleep(10 * MILLISECOND);
	}
	return NULL;
}

bool porter_prepare(struct porter *porter, const struct post *post)
{
	bool has_socket = false;

	*porter = (struct porter){ .post = post, .bell = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	memset(porter->callers, -1, sizeof(porter->callers));
	if (!post->name.key)
		return false;
	porter->bell = eventfd(0, EFD_NONBLOCK);
	porter->events = epoll_create1(0);
	for (enum post_route route = 0; route < POST_ROUTE_COUNT; route++)
		has_socket |= porter_watch(porter, post->sockets[route]);
	return has_socket && porter->bell >= 0;
}

bool porter_start(struct porter *porter)
{
	pthread_t thread;

	return !pthread_create(&thread, NULL, porter_main, porter);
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
	pthread_mutex_unlock(&porter->lock);
	return count;
}
