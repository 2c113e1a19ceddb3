/* SPDX-License-Identifier: MIT */
/*
 * Whether a seccomp filter binds the process. A filter may kill, and cannot be asked on what. So once
 * a new one has arrived, Fallow makes only the system calls that the C library's malloc would.
 */
#ifndef FALLOW_BASE_KERNEL_SECCOMP_H
#define FALLOW_BASE_KERNEL_SECCOMP_H

#include <stdbool.h>

#include "base/threads/atomic.h"

/* What is known of a filter that was not there when the library was loaded. */
enum seccomp_news {
	SECCOMP_NO_NEWS,
	SECCOMP_ANNOUNCED, /* the host has prepared for one, which it may install unseen */
	SECCOMP_ARRIVED,
};

extern _Atomic(enum seccomp_news) seccomp_news;

#define SECCOMP_OBSTACLE "a seccomp filter arrived or was announced after the start"

/* Whether there is any such news. This never asks the kernel, and the rest do only if there is none. */
static inline bool seccomp_is_expected(void)
{
	return seccomp_news != SECCOMP_NO_NEWS;
}

/* Whether any filter, new or old, may bind the calling thread. */
bool seccomp_is_active(void);

/* Whether a new one may. */
bool seccomp_has_tightened(void);

/*
 * Brackets system calls that the C library's malloc would not make, where no lock is held. Another thread
 * that is about to install a filter for all waits for them. The first fails if there is news.
 */
bool seccomp_begin_calls(void);
void seccomp_end_calls(void);

/* Follows an announcement, on a thread that holds no lock. */
void seccomp_await_calls(void);

/* In a child, whose other threads have vanished. */
void seccomp_forget_calls(void);

/* For work that the user has asked for: it asks the kernel whether an announced filter has come. */
bool seccomp_has_arrived(void);

#endif
