/* SPDX-License-Identifier: MIT */
/* Gives the reader files whose checksums hold, whatever else is wrong with them. */
#ifndef SELFTESTS_SNAPSHOT_FORGE_H
#define SELFTESTS_SNAPSHOT_FORGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Recomputes every checksum that can be found. */
void forge_checksums(uint8_t *file, size_t size);

/* Inspects, verifies and opens such a copy of @bytes. Aborts if those disagree. Returns whether it opened. */
bool forge_try(const uint8_t *bytes, size_t size);

#endif
