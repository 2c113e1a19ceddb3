// SPDX-License-Identifier: MIT
/* Disclaim procedures, and the objects that are finalized through one. */
#include "libgc/libgc.h"

/* In such an object's first word, beside its closure. A free cell's link never has it. */
#define HAS_CLOSURE ((uintptr_t)1)

static _Atomic unsigned int finalized_kind;

void GC_register_disclaim_proc(int kind, GC_disclaim_proc procedure, int needs_contents)
{
	bool is_known;

	libgc_start();
	if (GC_find_leak)
		return;
	fallow_cells_lock();
	is_known = fallow_cells_set_disclaimer(
		(unsigned int)kind, (struct cell_disclaimer){ procedure, needs_contents });
	fallow_cells_unlock();
	if (!is_known)
		libgc_abort("GC_register_disclaim_proc: there is no kind %d", kind);
}

static int disclaim_finalize(void *cell)
{
	uintptr_t *const words = cell;
	const struct GC_finalizer_closure *closure = (const void *)(*words & ~HAS_CLOSURE);

	if ((*words & HAS_CLOSURE) && !GC_find_leak)
		closure->proc(words + 1, closure->cd);
	return 0;
}

void GC_init_finalized_malloc(void)
{
	libgc_start();
	fallow_cells_lock();
	if (!finalized_kind) {
		const unsigned int kind = GC_new_kind(NULL, GC_DS_LENGTH, true, true);

		GC_register_displacement(sizeof(uintptr_t));
		GC_register_disclaim_proc((int)kind, disclaim_finalize, true);
		finalized_kind = kind;
	}
	fallow_cells_unlock();
}

void *GC_finalized_malloc(size_t size, const struct GC_finalizer_closure *closure)
{
	uintptr_t *words;

	if (!finalized_kind)
		libgc_abort("GC_finalized_malloc: call GC_init_finalized_malloc first");
	words = libgc_allocate_padded(size_min(size, SIZE_MAX / 2) + sizeof(*words), finalized_kind,
				      CALLER);
	if (!words)
		return NULL;
	*words = (uintptr_t)closure | HAS_CLOSURE;
	return words + 1;
}
