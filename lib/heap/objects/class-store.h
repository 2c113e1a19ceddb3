/* SPDX-License-Identifier: MIT */
/* The memory of classes. One with an id lies at an address that depends on nothing else, unless that is taken. */
#ifndef FALLOW_HEAP_OBJECTS_CLASS_STORE_H
#define FALLOW_HEAP_OBJECTS_CLASS_STORE_H

#include "heap/objects/object.h"

#define CLASS_NAME_MAX 255

/* Far above a program without PIE and its break, and just below AddressSanitizer's shadow. */
#define CLASS_STORE_START UINT64_C(0x7c000000)
#define CLASS_STORE_STEP 512

/* Gives zeros, with room for a name of @length. @id may be 0. Returns 0, -ENOMEM or -EEXIST. */
int class_store_take(struct class **class, size_t id, size_t length);
void class_store_free(struct class *class);

/* Or 0. */
size_t class_store_id(const struct class *class);

#endif
