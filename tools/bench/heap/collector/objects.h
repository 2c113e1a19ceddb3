/* SPDX-License-Identifier: MIT */
/* The objects of the heap workloads. Each has the same size on every collector, and in Java. */
#ifndef BENCH_COLLECTOR_OBJECTS_H
#define BENCH_COLLECTOR_OBJECTS_H

#include <stddef.h>
#include <stdint.h>

enum object_kind {
	OBJECT_NODE,
	OBJECT_ENTRY,
	OBJECT_REFERENCES,
	OBJECT_WORDS,
	OBJECT_KINDS,
};

struct node {
	uintptr_t header;
	uintptr_t left;
	uintptr_t right;
	uint64_t stamp;
};

struct entry {
	uintptr_t header;
	uintptr_t left;
	uintptr_t right;
	uintptr_t payload;
	uint64_t key;
	uint64_t stamp;
};

struct array {
	uintptr_t header;
	size_t length;
	uintptr_t elements[];
};

_Static_assert(sizeof(struct node) == 32, "Node.java pads to this size");
_Static_assert(sizeof(struct entry) == 48, "Splay.java pads to this size");
_Static_assert(sizeof(struct array) == 16, "HotSpot's arrays start with as much");

#endif
