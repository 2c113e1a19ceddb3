/* SPDX-License-Identifier: MIT */
/* Contents for blocks, which show a byte that was lost, moved or taken from another block. */
#ifndef SELFTESTS_PATTERN_H
#define SELFTESTS_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void pattern_fill(void *block, size_t size, uint64_t seed);

/* These log the first difference. Any prefix of a pattern is a pattern too. */
bool pattern_holds(const void *block, size_t size, uint64_t seed);
bool pattern_is_zero(const void *block, size_t size);

/* Steps a repeatable generator, whose @state may start at any value. */
uint64_t pattern_random(uint64_t *state);

#endif
