/* SPDX-License-Identifier: MIT */
/* Growable arrays of words, on the C library's malloc. All zeros is an empty one. */
#ifndef FALLOW_BASE_DATA_VECTOR_H
#define FALLOW_BASE_DATA_VECTOR_H

#include <stdbool.h>

#include "base/compiler.h"

struct vector {
	uintptr_t *words;
	size_t count;
	size_t capacity;
};

/* Makes room for @more words. False if there is no memory. */
bool vector_reserve(struct vector *vector, size_t more);
void vector_free(struct vector *vector);

static inline bool vector_push(struct vector *vector, uintptr_t word)
{
	if (unlikely(vector->count == vector->capacity) && !vector_reserve(vector, 1))
		return false;
	vector->words[vector->count++] = word;
	return true;
}

/* Moves the last @count words of @from to the end of @to. False, and no change, if there is no memory. */
bool vector_move(struct vector *to, struct vector *from, size_t count);

/* Empties @vector, and frees its memory if the last use filled little of it. */
void vector_clear(struct vector *vector);

#endif
