/* SPDX-License-Identifier: MIT */
/*
 * Native stacks. A walk takes no lock, allocates nothing, needs little stack and makes no system call
 * but futex. So it is safe inside the loader, in a forked child and under a filter.
 */
#ifndef FALLOW_TRACE_UNWINDER_H
#define FALLOW_TRACE_UNWINDER_H

#include <dlfcn.h>
#include <stddef.h>

#include "base/loader.h"
#include "trace/cfi.h"

#define UNWINDER_DEPTH 128
#define UNWINDER_CACHED 1024

/* Return addresses, from the innermost. */
struct returns {
	size_t count;
	void *addresses[UNWINDER_DEPTH];
};

/* For one walk at a time. All zeros is a new one. */
struct unwinder {
	uintptr_t registers[CFI_REGISTERS];
	bool is_interrupted; /* the address among those is an instruction's own, not one past a call */
	uintptr_t readable_page;
	struct dl_find_object object;
	struct cfi_machine machine;
	struct unwinder_cached {
		uintptr_t instruction;
		const void *index; /* tells its object from one that was there before */
		struct cfi_row row;
	} cache[UNWINDER_CACHED];
};

/* Has stacks begin outside the library that holds @address. There is one such. */
void unwinder_hide(const void *address);

/* The stack from @caller outwards. It has @caller at least. */
void unwinder_walk(struct unwinder *unwinder, struct caller caller, struct returns *returns);

/* During a walk or just after it: whether @address is in an object, which @unwinder then names. */
bool unwinder_find_object(struct unwinder *unwinder, const void *address);

#endif
