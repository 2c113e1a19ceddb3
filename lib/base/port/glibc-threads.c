/* SPDX-License-Identifier: MIT */
/* Counts threads on the GNU C library, with no system call. */
#include "base/loader/exports.h"
#include "base/port/port.h"

/* The C library keeps this count for debuggers. A static program has it linked in. */
extern _Atomic unsigned int linked_count __asm__("__nptl_nthreads") __attribute__((weak));

unsigned int port_count_threads(void)
{
	const _Atomic unsigned int *count = &linked_count;

	if (__libc_single_threaded)
		return 1;
	if (!count)
		count = exports_address(exports_libc(), "__nptl_nthreads");
	return count ? *count : 0;
}
