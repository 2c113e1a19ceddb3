/* SPDX-License-Identifier: MIT */
/* Maps the atlas and its sheets. They are address space, and only what is used is resident. */
#include "heap/atlas.h"

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"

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

static struct atlas_sheet *atlas_find_sheet(uintptr_t address)
{
	if (address >> ATLAS_SHEET_SHIFT >= ATLAS_SHEETS)
		return NULL;
	return __atomic_load_n(&atlas[address >> ATLAS_SHEET_SHIFT], __ATOMIC_ACQUIRE);
}

static void atlas_return_bitmap(uint64_t *words, struct span places)
{
	const struct span bits = { (char *)words, places.size / WORD / 64 * sizeof(*words) };
	const struct span pages = span_inside(bits, geometry_page());

	if (pages.size)
		sys_advise(pages, MADV_DONTNEED);
}

/* Otherwise the bitmaps would stay resident for every place that has ever held a tract. */
static void atlas_forget(struct span freed)
{
	const size_t reach = (size_t)1 << ATLAS_SHEET_SHIFT;
	const struct span sheets = span_around(freed, reach);

	for (char *at = sheets.start; at < span_end(sheets); at += reach) {
		const struct span places =
			span_inside(span_common(freed, (struct span){ at, reach }), TRACT_SIZE);

		if (!places.size || !atlas_find_sheet((uintptr_t)at))
			continue;
		atlas_return_bitmap(atlas_marks(places.start), places);
		atlas_return_bitmap(atlas_starts(places.start), places);
	}
}

int atlas_open(void)
{
	const int error = atlas_map((void **)&atlas, ATLAS_SHEETS * sizeof(void *));

	if (!error)
		region_on_reclaim(atlas_forget);
	return error;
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
	struct atlas_sheet *sheet = atlas_find_sheet(address);
	struct tract *tract;

	if (!sheet)
		return NULL;
	tract = &sheet->tracts[atlas_tract_index((void *)address)];
	if (__atomic_load_n(&tract->heap, __ATOMIC_RELAXED) != heap)
		return NULL;
	return span_contains(tract->first->span, (void *)address) ? tract->first : NULL;
}
