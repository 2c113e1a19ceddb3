/* SPDX-License-Identifier: MIT */
/* Tells a thread that has merely blocked its signals from one that is in a handler, by unwinding its stack. */
#ifndef FALLOW_BASE_THREADS_HANDLER_H
#define FALLOW_BASE_THREADS_HANDLER_H

#include <stdbool.h>
#include <unwind.h>

/* libgcc's functions, to be set in this order. Without them, nothing is ruled out. */
extern struct handler_unwinder {
	typeof(_Unwind_Backtrace) *_Unwind_Backtrace;
	typeof(_Unwind_GetIPInfo) *_Unwind_GetIPInfo;
} handler_unwinder;

/* Whether the whole stack can be unwound, and has no signal's frame. */
bool handler_is_ruled_out(void);

#endif
