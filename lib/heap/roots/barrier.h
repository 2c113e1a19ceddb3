/* SPDX-License-Identifier: MIT */
/* The write barrier, which fills remembered sets. */
#ifndef FALLOW_HEAP_ROOTS_BARRIER_H
#define FALLOW_HEAP_ROOTS_BARRIER_H

#include "heap/heap.h"

/* Has the next young collection scan an @object that was born old, since its first stores may skip the barrier. */
void barrier_remember_new(struct thread *thread, struct fallow_object *object);

#endif
