/* SPDX-License-Identifier: MIT */
/*
 * An object with HEADER_PADDED is placed with some unused words around it. They align it to 16 bytes, and where a
 * checker watches memory they are its red zones. Among young objects they are gaps, and among old ones zeros.
 */
#ifndef FALLOW_HEAP_OBJECTS_PADDING_H
#define FALLOW_HEAP_OBJECTS_PADDING_H

#include "base/checkers.h"
#include "heap/objects/object.h"

#define PADDING_ALIGNMENT 16
#define PADDING_RED_ZONE 16
#define PADDING_MAX (WORD + 2 * PADDING_RED_ZONE)

static inline size_t padding_red_zone(void)
{
	return checkers.watch_memory ? PADDING_RED_ZONE : 0;
}

/* The most that an object with this @header needs. */
static inline size_t padding_size(uintptr_t header)
{
	return header & HEADER_PADDED ? WORD + 2 * padding_red_zone() : 0;
}

/* How much of that it can do without, in room that starts at @room. */
static inline size_t padding_spare(const char *room)
{
	return WORD - (uintptr_t)room % PADDING_ALIGNMENT;
}

static inline char *padding_skip(char *room)
{
	return address_up(room + padding_red_zone(), PADDING_ALIGNMENT);
}

#endif
