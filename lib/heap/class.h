/* SPDX-License-Identifier: MIT */
/* Classes that are objects. */
#ifndef FALLOW_HEAP_CLASS_H
#define FALLOW_HEAP_CLASS_H

#include "heap/heap.h"

/* Makes @class, which has no object, the one that @object is. That cannot move, and is @heap's. */
void class_adopt(struct fallow_heap *heap, struct class *class, struct fallow_object *object);

#endif
