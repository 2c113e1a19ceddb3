/* SPDX-License-Identifier: MIT */
/* Which threads are the host's and which are Fallow's own. */
#ifndef FALLOW_BASE_THREADS_ROLE_H
#define FALLOW_BASE_THREADS_ROLE_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/compiler.h"
#include "base/threads/atomic.h"

/* Fallow's threads differ in the table of descriptors that they use. */
enum __attribute__((packed)) role {
	ROLE_HOST,
	ROLE_BESIDE_HOST, /* the host's, where any number may be closed or reused */
	ROLE_SERVICE,	  /* the supervisor's */
	ROLE_ISOLATED,	  /* its own */
};

extern THREAD_LOCAL enum role role_current;

/* A thread of the host's that outlives Fallow's, and so leads them to the host's descriptors. */
extern _Atomic pid_t role_anchor;

/* Fallow's threads that are in their own functions. The C library counts each of these. */
extern _Atomic unsigned int role_threads_at_work;

/* The threads that the C library has started and not seen end, and the first. 0 if it will not say. */
unsigned int role_count_threads(void);

/* Whether the host is known to have one thread. It makes no system call. */
bool role_host_is_alone(void);

#endif
