/* SPDX-License-Identifier: MIT */
/* What the tests use of glibc's that musl lacks. selftests/musl.mk puts this before every source file. */
#ifndef SELFTESTS_HARNESS_MUSL_H
#define SELFTESTS_HARNESS_MUSL_H

#include <errno.h>
#include <fallow/malloc.h>
#include <sys/syscall.h>

#include "base/port/port.h"

#define W_EXITCODE(status, signal) ((status) << 8 | (signal))
#define closefrom(first) syscall(SYS_close_range, first, ~0U, 0)
#define malloc_trim(pad) fallow_trim()
#define pvalloc valloc

/* The system calls of musl's fork(). */
#ifdef SYS_fork
#define FORKING_CALLS \
	SYS_fork, SYS_rt_sigprocmask, SYS_gettid, SYS_set_tid_address, SYS_set_robust_list
#else
#define FORKING_CALLS \
	SYS_clone, SYS_rt_sigprocmask, SYS_gettid, SYS_set_tid_address, SYS_set_robust_list
#endif

#define TEMP_FAILURE_RETRY(call)                                 \
	({                                                       \
		long retried;                                    \
                                                                 \
		while ((retried = (call)) < 0 && errno == EINTR) \
			;                                        \
		retried;                                         \
	})

#endif
