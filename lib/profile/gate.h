/* SPDX-License-Identifier: MIT */
/*
 * Keeps threads out of libunwind during a fork, since a child would find its locks held for good. This
 * is not a lock around it: libunwind calls functions that another preload may wrap.
 */
#ifndef FALLOW_PROFILE_GATE_H
#define FALLOW_PROFILE_GATE_H

#include <stdbool.h>

/* @first_walk has libunwind make its thread-specific key. Returns a negative errno. */
int gate_open(void (*first_walk)(void));

/* Call before a walk, with signals open: it may allocate. libunwind runs again as the thread exits. */
void gate_cover_thread_exit(void);

/* Never waits. After a failure, gate_await() returns when another try is worth while. */
bool gate_try_enter(void);
void gate_await(void);
void gate_leave(void);

/* Whether a fork has cut short libunwind or dlclose(), so that this process must make no walk. */
bool gate_is_shut(void);

#endif
