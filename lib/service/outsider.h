/* SPDX-License-Identifier: MIT */
/*
 * An outsider is a process that shares this one's memory, and the fds and TLS of the thread that starts it. Nothing
 * that stops this process's threads stops it. The host's wait() does not see it, and no tracer follows it.
 */
#ifndef FALLOW_SERVICE_OUTSIDER_H
#define FALLOW_SERVICE_OUTSIDER_H

#include <sys/types.h>

#include "base/data/span.h"
#include "base/threads/atomic.h"

struct outsider {
	void (*run)(void);
	int farewell; /* a blocked signal, which it is sent when its starter has gone */

	/* The rest are set by outsider_start(). */
	int pidfd;	  /* readable once it has ended */
	_Atomic pid_t id; /* until it is joined */
	pid_t host, starter;
	struct span stack;
};

/* Well before outsider_start(), since it reads the loader's tables. */
void outsider_prepare(void);

/* It has the caller's privileges and blocked signals. Returns 0 or a negative errno. It may yet end without running. */
int outsider_start(struct outsider *outsider);

/* For any thread. */
void outsider_signal(const struct outsider *outsider, int signal);
void outsider_join(struct outsider *outsider);

#endif
