/* SPDX-License-Identifier: MIT */
/*
 * What a preload tells the cold service of, since the kernel does not. Any thread or signal handler may call these.
 * Those that stand for a system call return as sys_call() does.
 */
#ifndef FALLOW_COLD_HOST_H
#define FALLOW_COLD_HOST_H

#include <stdbool.h>
#include <stddef.h>

#include "base/data/span.h"

/* Whether cold pages have been asked for, and may be in use. The rest need not be called otherwise. */
PRIVATE_API bool fallow_cold_is_wanted(void);

PRIVATE_API bool fallow_cold_heeds(int advice);

/* For the advice that fallow_cold_heeds() accepts. */
PRIVATE_API long fallow_cold_madvise(void *start, size_t size, int advice);

/* Before a mapping of private anonymous memory. Near a cgroup's limit it waits for room. */
PRIVATE_API void fallow_cold_await_room(size_t size);

PRIVATE_API long fallow_cold_mremap(struct span old, size_t size, int flags, void *place);

/* Before a wait for children, which with some @options would wait for the proxy too. */
PRIVATE_API void fallow_cold_note_wait(int options);

/* See pins.h. */
PRIVATE_API void fallow_cold_pin(struct span bytes);
PRIVATE_API void fallow_cold_unpin(struct span bytes);
PRIVATE_API void fallow_cold_pin_thread(void);

/* Makes a @call that fails on a missing page, with the page of @word present. */
PRIVATE_API long fallow_cold_call_with_word(const void *word, long (*call)(void *data), void *data);

/* Makes a @call of the setuid() family, which the C library has every thread repeat. They may all read @list. */
PRIVATE_API long fallow_cold_change_identity(struct span list, long (*call)(void *data),
					     void *data);

/*
 * As fallow_privilege_change(), for a @call that changes one thread's credentials by the system call @number. The cold
 * service makes that call too, if it can, and so need not leave.
 */
PRIVATE_API long fallow_cold_change_credentials(long number, const long *arguments,
						long (*call)(void *data), void *data);

/* For the service: whether a change of the first kind, or of the second, is under way. */
bool cold_host_is_changing_identity(void);
bool cold_host_is_followed(void);

/* With cold_ranges_lock: brings back what it can of @bytes. */
void cold_host_fetch(struct span bytes);

void cold_host_reset_in_child(void);

#endif
