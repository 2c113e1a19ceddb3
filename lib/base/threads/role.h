/* SPDX-License-Identifier: MIT */
/* Which threads are the host's and which are Fallow's own. */
#ifndef FALLOW_BASE_THREADS_ROLE_H
#define FALLOW_BASE_THREADS_ROLE_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/compiler.h"
#include "base/threads/atomic.h"

/* Fallow's threads differ in which table of file descriptors they use. */
enum __attribute__((packed)) role {
	ROLE_HOST,
	ROLE_BESIDE_HOST, /* the host's table, in which any fd may be closed or reused */
	ROLE_SERVICE,	  /* the supervisor's table */
	ROLE_ISOLATED,	  /* a table of its own */
};

extern THREAD_LOCAL enum role role_current;

/* Set while a vector or a table grows. A profile would blame that on whatever call has led to it. */
extern THREAD_LOCAL bool role_is_bookkeeping;

/* The id of a host thread that outlives Fallow's threads, which reach the host's fds through it. */
extern _Atomic pid_t role_anchor;

/* How many of Fallow's threads are inside their main functions. The C library counts these too. */
extern _Atomic unsigned int role_threads_at_work;

/* As port_count_threads(). */
unsigned int role_count_threads(void);

/* Whether the host is known to have one thread. On glibc it makes no system call. */
bool role_host_is_alone(void);

#endif
