/* SPDX-License-Identifier: MIT */
/*
 * Tracks the process's seccomp filters. A filter may kill the process, and cannot be asked for which
 * calls. So once a late filter (one installed after the library was loaded) has arrived, Fallow makes
 * only the system calls that the C library's malloc would.
 */
#ifndef FALLOW_BASE_KERNEL_SECCOMP_H
#define FALLOW_BASE_KERNEL_SECCOMP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/threads/atomic.h"

/* What is known of a late filter. */
enum seccomp_late {
	SECCOMP_UNANNOUNCED,
	SECCOMP_ANNOUNCED, /* the host has prepared for one, which it may install unseen */
	SECCOMP_ARRIVED,
};

extern _Atomic(enum seccomp_late) seccomp_late_filter;

#define SECCOMP_OBSTACLE "a seccomp filter arrived or was announced after the start"

/* Whether a late filter has been announced or has arrived. It makes no system call. */
static inline bool seccomp_is_expected(void)
{
	return seccomp_late_filter != SECCOMP_UNANNOUNCED;
}

/* Whether any filter, early or late, may bind the calling thread. It may ask the kernel. */
bool seccomp_is_active(void);

/* How many early filters there are, or UINT64_MAX if /proc would not say. */
uint64_t seccomp_filters_at_start(void);

/* Whether a late filter may bind it. It asks the kernel only if none is expected. */
bool seccomp_has_tightened(void);

/*
 * These bracket system calls that the C library's malloc would not make, where no lock is held. A
 * thread that is about to install a filter waits for them. The first fails if a filter is expected.
 */
bool seccomp_begin_calls(void);
void seccomp_end_calls(void);

/* Waits for such calls to end. It follows an announcement, on a thread that holds no lock. */
void seccomp_await_calls(void);

/* For the child of a fork, which lacks the threads that were making such calls. */
void seccomp_forget_calls(void);

/* Asks the kernel even after an announcement. For work that the user has asked for. */
bool seccomp_has_arrived(void);

#endif
