// SPDX-License-Identifier: MIT
/*
 * Only /proc/self/smaps reports advice, and it walks every page table to do so. But advice splits a mapping
 * unless that has it already, and mremap() tells whether a range is one mapping.
 */
#include "cold/advice.h"

#include "base/kernel/clock.h"
#include "base/kernel/mapping.h"
#include "base/kernel/sys.h"
#include "base/message.h"

/* The least that has a page with a neighbour on each side. */
#define TRIAL_PAGES 3

static bool advice_stands_alone(struct span page)
{
	const size_t pair = 2 * page.size;

	return mapping_breaks_in((struct span){ page.start - page.size, pair }) &&
	       mapping_breaks_in((struct span){ page.start, pair });
}

/*
 * Gives @advice to one of @mapping's inner pages, and returns that if it was news; or else nothing. The choice
 * is haphazard, so that the host is not likely to be splitting off the same page at the same moment.
 */
static struct span advice_try(struct span mapping, int advice, int *result)
{
	const size_t count = mapping.size / geometry_page();
	struct span page = { .size = geometry_page() };

	if (count < TRIAL_PAGES)
		return (struct span){ 0 };
	page.start = mapping.start + (1 + clock_now() % (count - 2)) * page.size;
	*result = sys_advise(page, advice);
	return !*result && advice_stands_alone(page) ? page : (struct span){ 0 };
}

static bool advice_is_dumped(struct span mapping, int *result)
{
	const struct span page = advice_try(mapping, MADV_DONTDUMP, result);

	if (!page.size)
		return false;
	/* It is a whole mapping, so this needs no memory. */
	sys_call(SYS_madvise, page.start, page.size, MADV_DODUMP);
	if (!advice_stands_alone(page))
		return true;
	/* The host has just given the same advice, by a system call of its own. */
	sys_call(SYS_madvise, page.start, page.size, MADV_DONTDUMP);
	return false;
}

void advice_note(struct parcel *parcel, struct span pages, bool is_borrowed)
{
	ASSERT(parcel->is_withheld && parcels_are_locked());
	for_each_chunk(index) {
		struct chunk *chunk = &parcel->chunks[index];
		const pageset these = pageset_within(pages, parcel_chunk_start(parcel, index));
		const pageset others = pageset_without(relaxed_load(&chunk->borrowed), these);

		relaxed_store(&chunk->borrowed, is_borrowed ? others | these : others);
	}
}

static bool advice_is_borrowed(const struct parcel *parcel, const char *page)
{
	const size_t number = (size_t)(page - parcel->start) / geometry_page();

	return relaxed_load(&parcel->chunks[number / CHUNK_PAGES].borrowed) >>
		       number % CHUNK_PAGES &
	       1;
}

/* The start of @pages, as far as they are all borrowed or all not. */
static struct span advice_first_run(const struct parcel *parcel, struct span pages)
{
	char *end = pages.start;

	while (end < span_end(pages) &&
	       advice_is_borrowed(parcel, end) == advice_is_borrowed(parcel, pages.start))
		end += geometry_page();
	return span_between(pages.start, end);
}

#define for_each_alike(run, parcel, pages)                                  \
	for (struct span run = advice_first_run(parcel, pages); (run).size; \
	     (run) = advice_first_run(parcel, span_between(span_end(run), span_end(pages))))

/* Returns 0 or a negative errno. It adds to @allowed. */
static int advice_borrow_mapping(struct parcel *parcel, struct span mapping,
				 struct pagesets *allowed)
{
	int result = 0;

	if (!advice_is_dumped(mapping, &result))
		return result;
	for_each_alike(run, parcel, mapping) {
		if (advice_is_borrowed(parcel, run.start) ||
		    advice_try(run, MADV_DONTFORK, &result).size) {
			advice_note(parcel, run, true);
			/* Every time, since a block that is freed may lose it. */
			result = sys_advise(run, MADV_DONTFORK);
			pagesets_add(allowed, parcel->start, run);
		}
		if (result)
			break;
	}
	return result;
}

int advice_borrow(struct parcel *parcel, struct pagesets *wanted)
{
	struct span rest = parcel_span(parcel);
	struct pagesets allowed = { 0 };
	int result = 0;

	while (!result && rest.size) {
		const struct span mapping = mapping_longest_head(rest, mapping_covers);

		if (pagesets_have_any(wanted, parcel->start, mapping))
			result = advice_borrow_mapping(parcel, mapping, &allowed);
		rest = span_between(span_end(mapping), span_end(rest));
	}
	for_each_chunk(index)
		wanted->of[index] &= allowed.of[index];
	return result;
}

/* ENOMEM is also how it says that it has skipped a hole. */
static bool advice_let_inherit(struct span span)
{
	const int result = sys_advise(span, MADV_DOFORK);

	return !result || (result == -ENOMEM && !sys_is_mapped(span));
}

bool advice_lift(struct parcel *parcel)
{
	for_each_alike(run, parcel, parcel_span(parcel)) {
		if (!advice_is_borrowed(parcel, run.start))
			continue;
		if (!advice_let_inherit(run))
			return false;
		advice_note(parcel, run, false);
	}
	return true;
}

void advice_lift_remapped(const struct parcel *parcel, struct span pages, char *destination)
{
	const struct span here = span_common(pages, parcel_span(parcel));

	for_each_alike(run, parcel, here) {
		if (advice_is_borrowed(parcel, run.start))
			advice_let_inherit(
				(struct span){ destination + (run.start - pages.start), run.size });
	}
}
