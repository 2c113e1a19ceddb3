/* SPDX-License-Identifier: MIT */
/*
 * The service: every thread that Fallow starts works for one of its clients. The threads exist only
 * while there is work, and leave whenever the host does something that needs them gone.
 *
 * One of them, the supervisor, comes first and leaves last. It has its own table of file descriptors,
 * keeps the clients' timers, starts most of their other threads, and ends them all. This header is
 * the clients' side of the service. Nothing here takes a lock or starts a thread.
 */
#ifndef FALLOW_SERVICE_SERVICE_H
#define FALLOW_SERVICE_SERVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/threads/atomic.h"

/* Clients are stopped last to first. */
enum service_id {
	SERVICE_PAGER,
	SERVICE_PURGE,
	SERVICE_MARKERS,
	SERVICE_SNAPSHOTS,
	SERVICE_COLD,
	SERVICE_UNWINDER,
	SERVICE_ENDING,
	SERVICE_STATS,
	SERVICE_COUNT,
};

enum service_need {
	SERVICE_IDLE,
	SERVICE_BUSY,	  /* with work that will end, or that a host thread could do instead */
	SERVICE_RESIDENT, /* useful for as long as the process lives */
	SERVICE_VITAL,	  /* too costly to stop just for a fork */
};

/* All but @need may be NULL. */
struct service_client {
	/* Opens the client's libraries. It may be called more than once, but never by the loader. */
	void (*prepare)(void);
	/* Any thread may call it. Code that raises a client's need calls service_request() afterwards. */
	enum service_need (*need)(void);
	/*
	 * On the supervisor, after any request: does what is due, and starts or joins the client's threads.
	 * Returns when to call it again, by clock_now(), or NEVER.
	 */
	uint64_t (*tend)(void);
	/* On the supervisor, before its fds close: ends the client's threads, even with work left. */
	void (*stop)(void);
	/* On a host thread, with no lock held: no thread is coming soon, so do its work now. */
	void (*settle)(void);
};

void service_register(enum service_id id, const struct service_client *client);

/* Has the clients open their libraries. */
PRIVATE_API void fallow_service_prepare(void);

/* Has the supervisor tend its clients soon. If there is none, the next service_poll() starts it. */
void service_request(void);

enum service_flag {
	SERVICE_RUNNING = 1,   /* there is a supervisor, which will see any request */
	SERVICE_REQUESTED = 2, /* there has been a request since the supervisor last looked */
	SERVICE_DISMISSED = 4,
};

struct service {
	_Atomic unsigned int flags;
	/* The heap is worth a thread. Until then only a collection or a snapshot gets one. */
	_Atomic bool is_open;
	/* The threads have left, and stay away until the host has made some more calls. */
	_Atomic bool is_paused;
	/* Why a requested supervisor cannot be started, as a static phrase; or NULL. */
	const char *_Atomic obstacle;
};

extern struct service service;

static inline bool service_is_running(void)
{
	return relaxed_load(&service.flags) & SERVICE_RUNNING;
}

static inline bool service_is_open(void)
{
	return relaxed_load(&service.is_open);
}

/* Whether a request for the heap's sake would be acted on soon. */
static inline bool service_is_at_hand(void)
{
	return service_is_open() && !relaxed_load(&service.is_paused) &&
	       !relaxed_load(&service.obstacle);
}

/* The rest are for lib/service alone. Each calls one hook of every client. */
enum service_need service_find_need(void);
uint64_t service_tend_clients(void);
void service_stop_clients(void);
void service_settle_clients(void);

#endif
