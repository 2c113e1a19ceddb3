/* SPDX-License-Identifier: MIT */
/* libgc's descriptors, which say where a cell's pointers are. */
#ifndef FALLOW_LIBGC_DESCRIPTORS_H
#define FALLOW_LIBGC_DESCRIPTORS_H

#include "libgc/libgc.h"

/* It ends a typed array's cell, as a descriptor alone ends a typed object's. */
struct array_layout {
	size_t count;
	size_t stride;
	GC_descr element;
};

static inline GC_descr *descriptors_descriptor_in(struct span cell)
{
	return (GC_descr *)span_end(cell) - 1;
}

static inline struct array_layout *descriptors_layout_in(struct span cell)
{
	return (struct array_layout *)span_end(cell) - 1;
}

/* Kinds' callbacks. The second adds the cell's size to @descriptor. */
void descriptors_scan(struct gc_tracer *tracer, struct span cell, uintptr_t descriptor);
void descriptors_scan_adding_size(struct gc_tracer *tracer, struct span cell, uintptr_t descriptor);

#endif
