/* SPDX-License-Identifier: MIT */
/* Finds the C library's own functions, past any wrapper. */
#include "base/loader/libc.h"

#include <pthread.h>

#include "base/loader/exports.h"

/* Every sanitizer that wraps malloc has this, even when it is linked into the program. */
extern size_t sanitizer_heap_size(void) __asm__("__sanitizer_get_heap_size") __attribute__((weak));

void *libc_find(const char *name, void *linked)
{
	const struct link_map *libc = exports_libc();

	if (sanitizer_heap_size || exports_object_at(linked) == libc)
		return linked;
	return exports_address(libc, name) ?: linked;
}

/* The id of a thread's CPU clock encodes the thread's id. */
pid_t libc_thread_id(void)
{
	clockid_t clock = 0;

	LIBC(pthread_getcpuclockid)(LIBC(pthread_self)(), &clock);
	return ~clock >> 3;
}
