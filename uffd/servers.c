/* SPDX-License-Identifier: MIT */
/*
 * In a child, a range's missing pages would read as zeros. So no child inherits one except through the
 * handlers here, which give it a server of its own before fork() returns.
 */
#include "uffd/servers.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/threads/fork.h"
#include "base/threads/lock.h"
#include "service/lifetime.h"

static struct {
	struct lock lock; /* it comes after the service's */
	struct list all;  /* that have a thread */
	_Atomic size_t count;
} servers = { .all = LIST_EMPTY_AT(servers.all) };

/* The body may remove the server. */
#define servers_for_each(server)                                                  \
	for (struct server *server = servers_after(&servers.all), *server##_next; \
	     (server) && (server##_next = servers_after(&(server)->link), true);  \
	     (server) = server##_next)

static struct server *servers_after(const struct list *link)
{
	return link->next == &servers.all ? NULL : container_of(link->next, struct server, link);
}

/* With its doorbell. */
static struct span servers_whole(const struct server *server)
{
	return (struct span){ server->range.span.start, server->range.span.size + geometry_page() };
}

/* For a range that has no server any more. */
static void servers_let_inherit(const struct server *server)
{
	const struct span whole = servers_whole(server);
	const int result = (int)sys_call(SYS_madvise, whole.start, whole.size, MADV_DOFORK);

	if (result)
		message_warn("a forked child will not have the snapshot at %p: %s",
			     (void *)whole.start, message_error(result));
}

static void servers_unlink(struct server *server, const char *why)
{
	list_remove(&server->link);
	server->finished_because = why;
	servers.count--;
	if (service_is_running())
		service_request();
}

/* Has all the rest supplied, after which the range is ordinary memory. */
static void servers_finish(struct server *server, const char *why)
{
	geometry_touch(server->range.span);
	server_stop(server);
	servers_let_inherit(server);
	servers_unlink(server, why);
}

static enum service_need servers_need(void)
{
	return servers.count ? SERVICE_VITAL : SERVICE_IDLE;
}

static void servers_stop(void)
{
	lock_acquire(&servers.lock);
	servers_for_each(server)
		servers_finish(server, "Fallow's threads had to leave the process");
	lock_release(&servers.lock);
}

const char *servers_add(struct server *server)
{
	const char *refusal;

	if (!uffd_is_allowed())
		return "FALLOW_PAGER or a seccomp filter rules out userfaultfd";
	refusal = service_enter(SERVICE_WAIT);
	if (refusal)
		return refusal;
	lock_acquire(&servers.lock);
	if (sys_advise(servers_whole(server), MADV_DONTFORK))
		refusal = "it could not be kept from raw forks";
	else if (server_start(server))
		refusal = "a userfaultfd or a thread was refused";
	if (refusal) {
		servers_let_inherit(server);
	} else {
		server->generation = fork_generation();
		list_push_back(&servers.all, &server->link);
		servers.count++;
	}
	lock_release(&servers.lock);
	service_leave();
	return refusal;
}

bool servers_remove(struct server *server)
{
	bool is_mapped;

	fork_notice();
	lock_acquire(&servers.lock);
	is_mapped = server->finished_because || server->generation == fork_generation();
	if (is_mapped && !server->finished_because) {
		server_stop(server);
		servers_unlink(server, NULL);
	}
	lock_release(&servers.lock);
	return is_mapped;
}

static void servers_before_fork(void)
{
	fork_take_lock(&servers.lock);
	servers_for_each(server) {
		if (!descriptor_is_intact(&server->file))
			servers_finish(server, "the host closed its file and then forked");
		else if (!uffd_is_allowed())
			servers_finish(server, "a seccomp filter arrived before a fork");
		else if (sys_advise(servers_whole(server), MADV_DOFORK))
			servers_finish(server, "a child could not have had it half loaded");
	}
}

static void servers_in_parent(void)
{
	servers_for_each(server) {
		if (sys_advise(servers_whole(server), MADV_DONTFORK))
			servers_finish(server, "it could not be kept from raw forks");
	}
	lock_release_after_fork(&servers.lock);
}

/* A page that an earlier fork handler, or a signal handler, has touched holds zeros for good. */
static bool servers_was_touched(const struct server *server)
{
	const size_t chunk = server->range.source->chunk, pages = chunk / geometry_page();
	unsigned char present[1024];

	for (size_t at = 0; at < server->range.span.size; at += sizeof(present) * geometry_page()) {
		const size_t size =
			size_min(sizeof(present) * geometry_page(), server->range.span.size - at);

		if (sys_call(SYS_mincore, server->range.span.start + at, size, present))
			return false;
		for (size_t i = 0; i < size / chunk; i++) {
			if (!relaxed_load(&server->supplied[at / chunk + i]) &&
			    memchr(present + i * pages, 1, pages))
				return true;
		}
	}
	return false;
}

static void servers_restart(struct server *server)
{
	int result = service_enter(SERVICE_TRY) ? -EAGAIN : 0;

	server->generation = fork_generation();
	if (!result) {
		if (!(result = sys_advise(servers_whole(server), MADV_DONTFORK)))
			result = server_start(server);
		service_leave();
	}
	if (servers_was_touched(server))
		message_abort(
			"the snapshot at %p was touched inside fork(), before this child could load it",
			(void *)server->range.span.start);
	if (!result)
		return;
	servers_let_inherit(server);
	/* The first write would bring a whole huge page of zeros. */
	sys_call(SYS_madvise, server->range.span.start, server->range.span.size, MADV_NOHUGEPAGE);
	server_supply_here(server);
	servers_unlink(server, "this child could not start a thread for it");
}

/* The child of a raw fork has none of the ranges. */
static void servers_recover(enum fork_kind kind)
{
	if (kind == FORK_BY_LIBC)
		return;
	lock_break(&servers.lock);
	list_init(&servers.all);
	servers.count = 0;
}

static void servers_in_child(void)
{
	servers_for_each(server)
		servers_restart(server);
	lock_release_after_fork(&servers.lock);
}

STARTUP_LAYER static void servers_init(void)
{
	static const struct fork_hooks hooks = { .prepare = servers_before_fork,
						 .parent = servers_in_parent,
						 .recover = servers_recover,
						 .child = servers_in_child };
	static const struct service_client client = { .need = servers_need, .stop = servers_stop };

	fork_register(FORK_SNAPSHOTS, &hooks);
	service_register(SERVICE_SNAPSHOTS, &client);
}
