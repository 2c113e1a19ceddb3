/* SPDX-License-Identifier: MIT */
/*
 * Calls that go straight to the C library. Another preload may wrap a function, and its wrapper may
 * allocate or be unready. So under a lock, inside malloc and in a constructor, Fallow calls only
 * sys_call(), LIBC(name)(...) and the functions of <string.h>.
 */
#ifndef FALLOW_BASE_LOADER_LIBC_H
#define FALLOW_BASE_LOADER_LIBC_H

#include <sys/types.h>

#include "base/compiler.h"
#include "base/threads/atomic.h"

#define LIBC(name)                                                        \
	({                                                                \
		static void *_Atomic libc_cached;                         \
		void *libc_function = relaxed_load(&libc_cached);         \
                                                                          \
		if (unlikely(!libc_function)) {                           \
			libc_function = libc_find(#name, (void *)(name)); \
			relaxed_store(&libc_cached, libc_function);       \
		}                                                         \
		(typeof(name) *)libc_function;                            \
	})

/*
 * The C library's own function @name. In a static program it returns @linked, the linker's choice;
 * and also beside a sanitizer, which must see the threads and mappings that Fallow makes.
 */
COLD void *libc_find(const char *name, void *linked);

/* gettid() without the system call, which a filter may forbid. After a raw fork it is the parent's. */
pid_t libc_thread_id(void);

#endif
