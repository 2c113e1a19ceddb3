/* SPDX-License-Identifier: MIT */
/*
 * Objects from the GC_debug_ functions. Each has a header, and three guards that an overrun would change: before
 * the program's part, after it, and in the cell's last word. They are written and read with the lock held.
 */
#ifndef FALLOW_LIBGC_GUARDS_H
#define FALLOW_LIBGC_GUARDS_H

#include "libgc/libgc.h"

struct debug_header {
	const char *file;
	intptr_t line;
	size_t size; /* that was asked for; or DEBUG_FREED */
	uintptr_t guard;
};

#define DEBUG_FREED SIZE_MAX
#define GUARD_SIZE sizeof(uintptr_t)

/* Fills the program's part of an object that it has freed, until a collection finds that dead. */
#define DEBUG_POISON 0xdf

struct debug_origin {
	const char *file;
	int line;
	struct caller caller;
};

/* In a function that has GC_EXTRA_PARAMS. */
#define DEBUG_ORIGIN ((struct debug_origin){ s, i, CALLER })

/* Returns the program's part. */
void *debug_allocate(size_t size, unsigned int kind, struct debug_origin origin);

/* The rest are locked. */

/* All that the program's part could be. */
struct span debug_room(struct span cell);

void debug_write_guards(struct span cell, size_t size, struct debug_origin origin);
void debug_mark_freed(struct span cell);

/* NULL if @cell has none. */
struct debug_header *debug_header_of(struct span cell);

/* The first place that has been overwritten in a cell that has a header, or NULL. */
const void *debug_find_damage(struct span cell);

/* The guards must not outlast their object, in a cell that is reused without being cleared. */
void debug_forget(struct span cell);

/* Reports the damaged objects and, if they are being looked for, the leaked ones. For CELLS_SWEEPING. */
void audit_heap(void);

void audit_report_damage(const char *finding, struct span cell, const void *damage);

#endif
