/* SPDX-License-Identifier: MIT */
/* Counts the host's threads. __libc_single_threaded is no use: Fallow's first thread clears it. */
#include "base/threads/role.h"

#include <sys/single_threaded.h>

#include "base/loader/exports.h"

THREAD_LOCAL enum role role_current;
_Atomic pid_t role_anchor;
_Atomic unsigned int role_threads_at_work;

/* The C library keeps this count for debuggers. A static program has it linked in. */
unsigned int role_count_threads(void)
{
	extern _Atomic unsigned int linked_count __asm__("__nptl_nthreads")
		__attribute__((weak, visibility("hidden")));
	const _Atomic unsigned int *count = &linked_count;

	if (__libc_single_threaded)
		return 1;
	if (!count)
		count = exports_address(exports_libc(), "__nptl_nthreads");
	return count ? *count : 0;
}

bool role_host_is_alone(void)
{
	const unsigned int at_work = role_threads_at_work;

	return role_count_threads() == at_work + 1 && role_threads_at_work == at_work;
}
