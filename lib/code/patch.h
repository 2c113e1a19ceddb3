/* SPDX-License-Identifier: MIT */
/* Reads and changes the references inside published code, for a collector. */
#ifndef FALLOW_CODE_PATCH_H
#define FALLOW_CODE_PATCH_H

#include "code/space.h"

/*
 * A word is eight bytes, at any alignment. These allocate nothing, and abort rather than fail. Code
 * that a child has not inherited reads as zeros.
 */
uint64_t patch_read_word(const struct fallow_code *code, size_t offset);

/* No thread may run any code in the blob's space from the first of these until the second. */
void patch_write_word(const struct fallow_code *code, size_t offset, uint64_t word);
void patch_publish_words(struct fallow_code_space *space);

#endif
