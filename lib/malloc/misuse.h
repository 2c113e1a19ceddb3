/* SPDX-License-Identifier: MIT */
/* Aborts on a host's misuse of the heap, with a message that names it. */
#ifndef FALLOW_MALLOC_MISUSE_H
#define FALLOW_MALLOC_MISUSE_H

#include "base/message.h"

static inline _Noreturn void misuse_double_free(const void *block)
{
	message_abort("double free of %p", block);
}

static inline _Noreturn void misuse_inside_block(const void *pointer)
{
	message_abort("invalid pointer %p: not the start of a block", pointer);
}

/* Freed pages carry no tag, and neither does the inside of a large block. */
static inline _Noreturn void misuse_no_block(const void *pointer)
{
	message_abort("double free or invalid pointer: no block starts at %p", pointer);
}

#endif
