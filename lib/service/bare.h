/* SPDX-License-Identifier: MIT */
/*
 * A bare thread is one that the C library does not know of, so starting it touches no memory but its own. It
 * misses setuid(), and so its starter keeps that waiting until it has ended.
 */
#ifndef FALLOW_SERVICE_BARE_H
#define FALLOW_SERVICE_BARE_H

#include <sys/types.h>

#include "base/data/span.h"
#include "base/threads/atomic.h"

struct bare_thread {
	void (*run)(struct bare_thread *thread);
	struct span memory;
	pid_t lasting_id;
	_Atomic unsigned int id; /* until it has exited */
};

/* Well before bare_thread_start(), since it reads the loader's tables. */
void bare_thread_prepare(void);

/* It shares the caller's fds, has every signal blocked, and its TLS is zeros. Returns 0 or a negative errno. */
int bare_thread_start(struct bare_thread *thread);

/* Waits for its function to return, and for the kernel to stop listing it. */
void bare_thread_join(struct bare_thread *thread);

#endif
