/* SPDX-License-Identifier: MIT */
/* Maps the atlas and its sheets. They are address space, and only what is used is resident. */
#include "heap/atlas.h"

#include "base/dispose.h"
#include "base/sys.h"

struct atlas_sheet **atlas;

/* Sets *@place, unless another thread does so first. */
static int atlas_map(void **place, size_t size)
{
	struct span mapping = { .size = size };
	void *none = NULL;
	int error;

	if (__atomic_load_n(place, __ATOMIC_ACQUIRE))
		return 0;
	error = sys_map(&mapping, SYS_PLACE_ANYWHERE);
	if (error)
		return error;
	sys_advise(mapping, MADV_NOHUGEPAGE);
	if (!__atomic_compare_exchange_n(place, &none, mapping.start, false, __ATOMIC_ACQ_REL,
					 __ATOMIC_ACQUIRE))
		dispose(mapping);
	return 0;
}

int atlas_open(void)
{
	return atlas_map((void **)&atlas, ATLAS_SHEETS * sizeof(void *));
}

int atlas_cover(struct span span)
{
	const uintptr_t last = ((uintptr_t)span_end(span) - 1) >> ATLAS_SHEET_SHIFT;
	int error = 0;

	for (uintptr_t sheet = (uintptr_t)span.start >> ATLAS_SHEET_SHIFT; !error && sheet <= last;
	     sheet++)
		error = atlas_map((void **)&atlas[sheet], sizeof(struct atlas_sheet));
	return error;
}

struct tract *atlas_find(const struct fallow_heap *heap, uintptr_t address)
{
	struct atlas_sheet *sheet = NULL;
	struct tract *tract;

	if (address >> ATLAS_SHEET_SHIFT < ATLAS_SHEETS)
		sheet = __atomic_load_n(&atlas[address >> ATLAS_SHEET_SHIFT], __ATOMIC_ACQUIRE);
	if (!sheet)
		return NULL;
	tract = &sheet->tracts[atlas_tract_index((void *)address)];
	if (__atomic_load_n(&tract->heap, __ATOMIC_RELAXED) != heap)
		return NULL;
	return span_contains(tract->first->span, (void *)address) ? tract->first : NULL;
}
