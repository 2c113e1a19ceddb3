/* SPDX-License-Identifier: MIT */
/* The loader's list is walked at every collection, so libraries may come and go. */
#include "libgc/space/statics.h"

#include <link.h>

#include "base/data/table.h"
#include "libgc/space/state.h"

/* From the start of each range to its size. */
static struct table ranges[CELLS_EXCLUSIONS + 1];

static struct span statics_span(const struct table_entry *entry)
{
	return (struct span){ (char *)entry->key, entry->value };
}

void fallow_cells_add_range(enum cells_ranges which, struct span span)
{
	struct table_entry *entry;

	cells_assert_locked();
	if (!span.start || !span.size)
		return;
	entry = table_add(&ranges[which], (uintptr_t)span.start);
	if (!entry)
		message_abort("no memory to record the roots at %p", (void *)span.start);
	entry->value = size_max(entry->value, span.size);
}

static bool statics_is_outside(struct table_entry *entry, void *span)
{
	return span_common(statics_span(entry), *(struct span *)span).size < entry->value;
}

void fallow_cells_remove_ranges(enum cells_ranges which, struct span span)
{
	cells_assert_locked();
	table_filter(&ranges[which], statics_is_outside, &span);
}

/* The exclusion that begins first within @span, cut to fit; or an empty span at its end. */
static struct span statics_first_gap(struct span span)
{
	struct span first = { span_end(span), 0 };

	table_for_each(entry, &ranges[CELLS_EXCLUSIONS]) {
		const struct span gap = span_common(span, statics_span(entry));

		if (gap.size && gap.start < first.start)
			first = gap;
	}
	return first;
}

static size_t statics_mark_span(struct span rest)
{
	size_t marked = 0;

	while (rest.size) {
		const struct span gap = statics_first_gap(rest);
		const struct span part = span_between(rest.start, gap.start);

		fallow_cells_mark_roots(part);
		marked += part.size;
		rest = span_between(span_end(gap), span_end(rest));
	}
	return marked;
}

static struct span statics_segment(const struct dl_phdr_info *object, size_t index)
{
	return (struct span){ (char *)(object->dlpi_addr + object->dlpi_phdr[index].p_vaddr),
			      object->dlpi_phdr[index].p_memsz };
}

/* A walk over the segments that are roots. It either marks them, or looks for one address. */
struct statics_walk {
	bool marks;
	const void *sought;
	size_t sum; /* of the bytes marked, or of the segments that have the address */
};

static int statics_walk_object(struct dl_phdr_info *object, UNUSED size_t unused, void *data)
{
	const bool is_program = !*object->dlpi_name;
	struct statics_walk *walk = data;
	struct span fixed = { 0 };

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type == PT_GNU_RELRO)
			fixed = statics_segment(object, i);
	}
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		struct span segment = statics_segment(object, i);

		if (object->dlpi_phdr[i].p_type != PT_LOAD ||
		    !(object->dlpi_phdr[i].p_flags & PF_W))
			continue;
		/* Fallow's own variables point at free memory. */
		if (!is_program &&
		    (!cells.policy.scans_libraries || span_contains(segment, &cells)))
			continue;
		if (!cells.client->wants_segment(object->dlpi_name, segment))
			continue;
		if (span_contains(fixed, segment.start))
			segment = span_between(span_end(fixed), span_end(segment));
		walk->sum += walk->marks ? statics_mark_span(segment) :
					   span_contains(segment, walk->sought);
	}
	return 0;
}

bool fallow_cells_is_in_segment(const void *address)
{
	struct statics_walk walk = { .sought = address };

	fallow_cells_lock();
	dl_iterate_phdr(statics_walk_object, &walk);
	fallow_cells_unlock();
	return walk.sum;
}

size_t statics_mark(void)
{
	struct statics_walk walk = { .marks = true };

	dl_iterate_phdr(statics_walk_object, &walk);
	table_for_each(entry, &ranges[CELLS_ROOTS])
		walk.sum += statics_mark_span(statics_span(entry));
	return walk.sum;
}
