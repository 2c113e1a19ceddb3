/* SPDX-License-Identifier: MIT */
/* Makes Fallow's own system calls fail on demand, so that tests can reach every error path. */
#ifndef FALLOW_BASE_KERNEL_INJECT_H
#define FALLOW_BASE_KERNEL_INJECT_H

#include <stdbool.h>

#include "base/compiler.h"

enum inject_call {
	INJECT_MMAP,
	INJECT_MUNMAP,
	INJECT_MREMAP,
	INJECT_MADVISE,
	INJECT_MPROTECT,
	INJECT_MALLOC, /* for the tables of heaps and code spaces */
	INJECT_MBIND,
	INJECT_MEMBARRIER,
	INJECT_PAGEMAP_READ,
	INJECT_PAGEMAP_SCAN,
	INJECT_PKEY,
	INJECT_PROC_MEM,
	INJECT_READ,
	INJECT_WRITE,
	INJECT_FSYNC,
	INJECT_TMPFILE,
	INJECT_RING_OPEN,
	INJECT_THREAD,
	INJECT_UFFD_OPEN,
	INJECT_UFFD_REGISTER,
	INJECT_UFFD_UNREGISTER,
	INJECT_UFFD_MOVE,
	INJECT_UFFD_COPY,
	INJECT_UFFD_ZERO,
	INJECT_UFFD_WAKE,
	INJECT_UFFD_READ,
	INJECT_CALL_COUNT,
};

/* Fails every @period-th @call from now on with errno @error. A period of 0 ends the failures. */
PRIVATE_API void fallow_inject(enum inject_call call, unsigned int period, int error);

/* How many times @call has been made to fail. */
PRIVATE_API unsigned int fallow_injected(enum inject_call call);

/* The negative errno that this attempt at @call must fail with, or 0. */
int inject_failure(enum inject_call call);

#endif
