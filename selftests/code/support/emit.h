/* SPDX-License-Identifier: MIT */
/* A few real functions in this processor's machine code. */
#ifndef SELFTESTS_CODE_EMIT_H
#define SELFTESTS_CODE_EMIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every function here fits in this many bytes. */
#define EMIT_SIZE 24

/* Where emit_constant() keeps its value, as eight bytes. */
#define EMIT_CONSTANT_OFFSET 8

/* Returns @value. */
void emit_constant(void *to, uint64_t value);

/* Runs at @from, and goes on at @target by a direct branch. */
void emit_jump(void *to, const void *from, const void *target);

/* Calls its argument, and returns what that does. The second keeps a frame pointer, and the third a bad one. */
void emit_caller(void *to);
void emit_framed_caller(void *to);
void emit_misframed_caller(void *to);

/* Counts its argument down to zero. */
void emit_spinner(void *to);

uint64_t emit_run(const void *code, uintptr_t argument);

/* Whether @size bytes hold only this processor's breakpoint instruction. */
bool emit_is_traps(const void *bytes, size_t size);

#endif
