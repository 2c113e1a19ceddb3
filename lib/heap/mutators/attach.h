/* SPDX-License-Identifier: MIT */
/* Attachments of threads to heaps. */
#ifndef FALLOW_HEAP_MUTATORS_ATTACH_H
#define FALLOW_HEAP_MUTATORS_ATTACH_H

#include "heap/heap.h"

/* Ends an attachment, whoever's it is. The caller holds its world's lock if it has one, or is a fork's child. */
void attach_end(struct thread *thread);

#endif
