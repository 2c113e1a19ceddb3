/* SPDX-License-Identifier: MIT */
/* Classes that are objects. */
#ifndef FALLOW_HEAP_OBJECTS_CLASS_H
#define FALLOW_HEAP_OBJECTS_CLASS_H

#include "heap/heap.h"

/* Gives @class, which has none, an @object of @heap's that cannot move. The class then dies with that object. */
void class_adopt(struct fallow_heap *heap, struct class *class, struct fallow_object *object);

/* Whether any class has ever had a trace callback without traces_concurrently. */
bool class_any_traces_in_pauses(void);

/* Whether any has ever had an interior pointer. Objects must then be indexed before they move. */
bool class_any_has_interior(void);

#endif
