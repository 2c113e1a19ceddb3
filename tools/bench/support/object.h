/* SPDX-License-Identifier: MIT */
/* Small objects that are written whole when made and checked when freed. */
#ifndef BENCH_OBJECT_H
#define BENCH_OBJECT_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

#define OBJECT_SIZE_CHOICES 4096

struct object {
	uint32_t size;
	uint32_t tag;
	uint8_t payload[];
};

/*
 * One thread's random numbers and its books. @balance gains each tag made and loses each tag freed,
 * so over all threads it ends at zero unless two live objects shared memory.
 */
struct object_maker {
	_Alignas(128) uint64_t random;
	uint64_t balance;
};

extern uint16_t object_sizes[OBJECT_SIZE_CHOICES];

/* Fills object_sizes[]. Call it once, before object_new(). */
void object_choose_sizes(void);

/* Exits unless @balance, summed over every maker, shows that each object was freed once. */
void object_check_balance(uint64_t balance);

static inline struct object *object_new_sized(struct object_maker *maker, uint32_t size)
{
	struct object *object = workload_allocated(malloc(size), size);
	uint32_t tag = workload_random(&maker->random);

	object->size = size;
	object->tag = tag;
	memset(object->payload, (uint8_t)tag, size - sizeof(*object));
	maker->balance += tag;
	return object;
}

static inline struct object *object_new(struct object_maker *maker)
{
	uint32_t choice = workload_random_below(&maker->random, OBJECT_SIZE_CHOICES);

	return object_new_sized(maker, object_sizes[choice]);
}

static inline void object_check(const struct object *object)
{
	uint8_t expected = (uint8_t)object->tag;

	if (object->payload[0] != expected ||
	    object->payload[object->size - sizeof(*object) - 1] != expected)
		workload_fail("the object at %p was overwritten", (const void *)object);
}

/* Like free(), accepts NULL. */
static inline void object_delete(struct object_maker *maker, struct object *object)
{
	if (!object)
		return;
	object_check(object);
	maker->balance -= object->tag;
	free(object);
}

static inline void object_replace(struct object_maker *maker, struct object **slot)
{
	object_delete(maker, *slot);
	*slot = object_new(maker);
}

static inline void object_delete_all(struct object_maker *maker, struct object **slots,
				     size_t count)
{
	for (size_t i = 0; i < count; i++)
		object_delete(maker, slots[i]);
}

#endif
