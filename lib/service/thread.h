/* SPDX-License-Identifier: MIT */
/*
 * Fallow's own threads, which take none of the host's signals and have no real-time policy. Only
 * another such thread may start one, or a host thread between service_enter() and service_leave().
 */
#ifndef FALLOW_SERVICE_THREAD_H
#define FALLOW_SERVICE_THREAD_H

#include <pthread.h>

#include "base/data/span.h"
#include "base/threads/role.h"

struct service_thread {
	const char *name;
	void (*run)(struct service_thread *thread);

	/* The rest are set by service_thread_start(). */
	_Atomic bool is_started; /* and not yet joined */
	pthread_t handle;
	struct span stack; /* and some more */
	enum role role;
	_Atomic pid_t id;
	_Atomic uint64_t finished_at; /* or 0 */
};

#define SERVICE_NO_THREAD "a thread could not be started"

/* The thread shares its starter's fd table. This allocates. Returns 0 or a negative errno. */
int service_thread_start(struct service_thread *thread);

/* Whether its function has returned. That wakes the supervisor, so that the client can join it. */
static inline bool service_thread_has_finished(const struct service_thread *thread)
{
	return thread->is_started && thread->finished_at;
}

/* Returns once the kernel no longer lists @thread in the process. Does nothing if it never started. */
void service_thread_join(struct service_thread *thread);

/* Likewise for a thread that is ending, without joining it. A signal handler may call this. */
void service_thread_await_exit(const struct service_thread *thread);

/* How many have been started and not joined. */
extern _Atomic unsigned int service_threads;

/* Those of them that are not yet at work, and so pass for the host's. */
extern _Atomic unsigned int service_threads_starting;

/* Why the calling host thread should not start one, as a static phrase; or NULL. */
const char *service_thread_find_obstacle(void);

/*
 * Gives the calling thread, and those that it goes on to start, a new fd table. That holds only
 * placeholders at 0 to 2, and those of @kept that are not negative. Returns 0 or a negative errno.
 */
int service_thread_unshare_fds(enum role role, const int *kept, size_t count);

/* A thread's static TLS and the C library's record of it lie within this of its thread pointer. */
size_t service_thread_tls_size(void);

/* Lets threads that start from now on read memory under this protection key, and never write it. */
void service_threads_honour_key(int key);

#endif
