// SPDX-License-Identifier: MIT
/* Objects as gcj lays them out: the first word points to a type, whose second word is the descriptor. */
#include "libgc/guards.h"

#define DESCRIPTOR_IN_TYPE \
	((GC_word)(-(ptrdiff_t)sizeof(void *) - GC_INDIR_PER_OBJ_BIAS) | GC_DS_PER_OBJECT)

/* What the mark procedure is told of an object that has a debugging header. */
#define ENVIRONMENT_DEBUGGING 1

int GC_gcj_kind;
int GC_gcj_debug_kind;

void GC_init_gcj_malloc(int index, void *procedure)
{
	if (index < 0 || index >= GC_MAX_MARK_PROCS)
		libgc_abort("GC_init_gcj_malloc: there can be no mark procedure %d", index);
	libgc_start();
	fallow_cells_lock();
	if (!GC_gcj_kind && libgc.ignores_gcj_types) {
		GC_gcj_kind = GC_gcj_debug_kind = (int)GC_new_kind(NULL, GC_DS_LENGTH, true, true);
	} else if (!GC_gcj_kind) {
		libgc_set_procedure((unsigned int)index, (GC_mark_proc)procedure);
		GC_gcj_kind = (int)GC_new_kind(NULL, DESCRIPTOR_IN_TYPE, false, true);
		GC_gcj_debug_kind = (int)GC_new_kind(
			NULL, GC_MAKE_PROC((GC_word)index, (GC_word)ENVIRONMENT_DEBUGGING), false,
			true);
	}
	fallow_cells_unlock();
}

static unsigned int gcj_checked(int kind)
{
	if (unlikely(!kind))
		libgc_abort("call GC_init_gcj_malloc before allocating a gcj object");
	return (unsigned int)kind;
}

static void *gcj_give_type(void **object, void *type)
{
	if (object)
		*object = type;
	return object;
}

void *GC_gcj_malloc(size_t size, void *type)
{
	return gcj_give_type(libgc_allocate_padded(size, gcj_checked(GC_gcj_kind), CALLER), type);
}

LIBGC_ALIAS(GC_gcj_malloc_ignore_off_page, GC_gcj_malloc);

void *GC_debug_gcj_malloc(size_t size, void *type, GC_EXTRA_PARAMS)
{
	return gcj_give_type(debug_allocate(size_max(size, sizeof(type)),
					    gcj_checked(GC_gcj_debug_kind), DEBUG_ORIGIN),
			     type);
}
