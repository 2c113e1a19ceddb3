/* SPDX-License-Identifier: MIT */
/*
 * The checkers that a program may run under: AddressSanitizer, LeakSanitizer, ThreadSanitizer and Valgrind's Memcheck.
 * They see the program's own accesses and the C library's copying, and must be told what Fallow does between those.
 */
#ifndef FALLOW_BASE_CHECKERS_H
#define FALLOW_BASE_CHECKERS_H

#include "base/data/span.h"

struct checkers {
	bool any;
	bool watch_memory;
	bool watch_threads;
	bool is_valgrind;
};

extern struct checkers checkers;

/* Before anything else here, which does nothing without the checker that it is for. */
void checkers_find(void);

/* Whether the program may touch @bytes. Memory that is given back to the kernel or to another owner must be allowed. */
void checkers_forbid(struct span bytes);
void checkers_allow(struct span bytes);

/* Between these, the thread's plain accesses to forbidden memory are not reported. */
void checkers_look_away(void);
void checkers_look_back(void);

/* Memory that may hold the only pointers to malloc's blocks. */
void checkers_add_roots(struct span bytes);
void checkers_remove_roots(struct span bytes);

/* All that came before a release of @key happens before what follows a later acquire. */
void checkers_release(const void *key);
void checkers_acquire(const void *key);

/* AddressSanitizer keeps some of a thread's locals on a *fake stack*. The second gives the frame around @address, if any. */
struct fake_stack *checkers_fake_stack(void);
struct span checkers_fake_frame(struct fake_stack *stack, uintptr_t address);

#endif
