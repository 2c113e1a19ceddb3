/* SPDX-License-Identifier: MIT */
/* Growable arrays of words. */
#include "base/data/vector.h"

#include <stdlib.h>
#include <string.h>

#include "base/kernel/inject.h"
#include "base/message.h"
#include "base/threads/role.h"

#define CAPACITY_MIN 16
#define CAPACITY_KEPT 8192

bool vector_reserve(struct vector *vector, size_t more)
{
	size_t capacity =
		size_max(size_max(vector->count + more, 2 * vector->capacity), CAPACITY_MIN);
	uintptr_t *words;

	ASSERT(vector->count <= vector->capacity);
	if (more <= vector->capacity - vector->count)
		return true;
	if (inject_failure(INJECT_MALLOC))
		return false;
	role_is_bookkeeping = true;
	words = reallocarray(vector->words, capacity, sizeof(*words));
	role_is_bookkeeping = false;
	if (!words)
		return false;
	vector->words = words;
	vector->capacity = capacity;
	return true;
}

bool vector_move(struct vector *to, struct vector *from, size_t count)
{
	ASSERT(count <= from->count);
	if (!count)
		return true;
	if (!vector_reserve(to, count))
		return false;
	memcpy(to->words + to->count, from->words + from->count - count, count * sizeof(uintptr_t));
	to->count += count;
	from->count -= count;
	return true;
}

void vector_free(struct vector *vector)
{
	free(vector->words);
	*vector = (struct vector){ 0 };
}

void vector_clear(struct vector *vector)
{
	if (vector->capacity > CAPACITY_KEPT && vector->count < vector->capacity / 16)
		vector_free(vector);
	vector->count = 0;
}
