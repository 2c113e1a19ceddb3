/* SPDX-License-Identifier: MIT */
/*
 * Lets libunwind cross the trampolines that CPython generates for perf. On x86-64 they keep no frame
 * pointer, which is all that libunwind can follow in code that has no unwind tables.
 */
#ifndef FALLOW_PROFILE_TRAMPOLINE_H
#define FALLOW_PROFILE_TRAMPOLINE_H

struct libunwind_code;

/* libunwind's _U_dyn_register(). */
typedef void trampoline_registrar(struct libunwind_code *code);

/*
 * If @call is the last byte of a trampoline's call, tells libunwind how to unwind from there. That
 * replaces what it was last told, which its cache has kept. Eight bytes at @call must be readable, and
 * the caller must be the only thread that is walking its stack.
 */
void trampoline_describe(const char *call, trampoline_registrar *registrar);

#endif
