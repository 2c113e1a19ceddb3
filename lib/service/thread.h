/* SPDX-License-Identifier: MIT */
/*
 * Fallow's own threads, which take none of the host's signals and have no real-time policy. A client's is
 * started by the supervisor or another such thread, or else between service_enter() and service_leave().
 */
#ifndef FALLOW_SERVICE_THREAD_H
#define FALLOW_SERVICE_THREAD_H

#include <pthread.h>

#include "base/threads/role.h"

struct service_thread {
	const char *name;
	void (*run)(struct service_thread *thread);

	/* The rest are set by service_thread_start(). */
	_Atomic bool is_started; /* and not yet joined */
	pthread_t handle;
	enum role role;
	_Atomic pid_t id;
	_Atomic uint64_t finished_at; /* or 0 */
};

#define SERVICE_NO_THREAD "a thread could not be started"

/* It shares its starter's descriptors. This allocates. Returns 0 or a negative errno. */
int service_thread_start(struct service_thread *thread);

/* Whether its function has returned. The supervisor is woken then, for its client to join it. */
static inline bool service_thread_has_finished(const struct service_thread *thread)
{
	return thread->is_started && thread->finished_at;
}

/* Returns once the kernel no longer counts it as one of the process's, if it was started at all. */
void service_thread_join(struct service_thread *thread);

/* Likewise for one that is ending, but it is left to be joined. A signal's handler may call this. */
void service_thread_await_exit(const struct service_thread *thread);

/* How many have been started and not joined. */
extern _Atomic unsigned int service_threads;

/* Why the calling thread of the host's should not start one, as a static phrase; or NULL. */
const char *service_thread_find_obstacle(void);

/*
 * Gives the calling thread, and those that it goes on to start, a table of descriptors that holds only
 * placeholders at 0 to 2, and @kept unless that is negative. Returns 0 or a negative errno.
 */
int service_thread_leave_host_descriptors(enum role role, int kept);

/* Lets threads that start from now on read memory under this protection key, and never write it. */
void service_threads_honour_key(int key);

#endif
