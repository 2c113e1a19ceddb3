/* SPDX-License-Identifier: MIT */
/* FALLOW_VERIFY's check of a concurrent cycle. */
#ifndef FALLOW_HEAP_COLLECTORS_RETRACE_H
#define FALLOW_HEAP_COLLECTORS_RETRACE_H

#include "heap/heap.h"

/* In the pause that ends the marking: traces the stopped heap afresh, and aborts if that reaches a white object. */
void retrace_check_marks(struct fallow_heap *heap);

#endif
