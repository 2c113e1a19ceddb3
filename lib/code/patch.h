/* SPDX-License-Identifier: MIT */
/* Changes published code for a collector. */
#ifndef FALLOW_CODE_PATCH_H
#define FALLOW_CODE_PATCH_H

#include "code/space.h"

/* These take eight bytes at any alignment. They allocate nothing, and abort rather than fail. */
uint64_t patch_read_word(const struct fallow_code *code, size_t offset);

/* No thread may be running any code in the block's space. */
void patch_write_word(const struct fallow_code *code, size_t offset, uint64_t word);

#endif
