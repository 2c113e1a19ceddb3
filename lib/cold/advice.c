// SPDX-License-Identifier: MIT
/*
 * Finds out and changes the advice on a range. Only /proc/self/smaps reports advice, and it walks
 * every page table to do so. But advice splits a mapping unless the mapping has it already, and
 * mremap() tells whether a range is one mapping.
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
 * Gives @advice to one of @mapping's inner pages. Returns that page if it lacked the advice, and
 * otherwise an empty span. The choice is random, so that the host is unlikely to be splitting off
 * the same page at the same moment.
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
	/* The page is a whole mapping, so this needs no memory. */
	sys_call(SYS_madvise, page.start, page.size, MADV_DODUMP);
	if (!advice_stands_alone(page))
		return true;
	/* The host has just given the same advice, by a system call of its own. */
	sys_call(SYS_madvise, page.start, page.size, MADV_DONTDUMP);
	return false;
}

/* No child gets @mapping meanwhile. One that is too short to try is taken to be wiped. */
static bool advice_is_wiped(struct span mapping, int *result)
{
	const struct span page = advice_try(mapping, MADV_KEEPONFORK, result);

	if (page.size)
		sys_call(SYS_madvise, page.start, page.size, MADV_WIPEONFORK);
	return page.size || *result || mapping.size < TRIAL_PAGES * geometry_page();
}

void advice_note(struct cold_range *range, struct span pages, bool is_advised)
{
	ASSERT(range->is_withheld);
	for_each_cluster_of(cluster, range) {
		const pageset these = cold_range_pages(range, cluster, pages);

		if (is_advised)
			cluster->advised |= these;
		else
			cluster->advised &= (pageset)~these;
	}
}

bool advice_is_ours(const struct cold_range *range, const char *page)
{
	const size_t number = (size_t)(page - range->start) / geometry_page();

	return relaxed_load(&range->clusters[number / CLUSTER_PAGES].advised) >>
		       number % CLUSTER_PAGES &
	       1;
}

/* The start of @pages, as far as they are all advised or all not. */
static struct span advice_first_run(const struct cold_range *range, struct span pages)
{
	char *end = pages.start;

	while (end < span_end(pages) &&
	       advice_is_ours(range, end) == advice_is_ours(range, pages.start))
		end += geometry_page();
	return span_between(pages.start, end);
}

#define for_each_alike(run, range, pages)                                  \
	for (struct span run = advice_first_run(range, pages); (run).size; \
	     (run) = advice_first_run(range, span_between(span_end(run), span_end(pages))))

/* Adds the pages that may be taken to @allowed. Returns 0 or a negative errno. */
static int advice_apply_to_mapping(struct cold_range *range, struct span mapping,
				   struct pagesets *allowed, bool takes_private)
{
	struct pagesets found = { 0 };
	int result = 0;

	if (!advice_is_dumped(mapping, &result))
		return result;
	for_each_alike(run, range, mapping) {
		if (advice_is_ours(range, run.start) ||
		    advice_try(run, MADV_DONTFORK, &result).size) {
			advice_note(range, run, true);
			/* The advice is given every time, since a block that is freed may lose it. */
			result = sys_advise(run, MADV_DONTFORK);
			pagesets_add(&found, range->start, run);
		} else if (takes_private && run.size >= TRIAL_PAGES * geometry_page()) {
			pagesets_add(&found, range->start, run);
		}
		if (result)
			return result;
	}
	if (advice_is_wiped(mapping, &result))
		return result;
	for_each_cluster(index)
		allowed->of[index] |= found.of[index];
	return 0;
}

int advice_apply(struct cold_range *range, struct pagesets *wanted, bool takes_private)
{
	struct pagesets registered = { 0 };
	struct pagesets allowed = { 0 };
	int result = 0;

	cold_ranges_assert_locked();
	for_each_cluster(index)
		registered.of[index] = range->clusters[index].registered;
	for_each_run_in_unit(run, &registered, range->start) {
		for (struct span rest = run;
		     !result && pagesets_have_any(wanted, range->start, rest);) {
			const struct span mapping = mapping_longest_head(rest, mapping_covers);

			if (pagesets_have_any(wanted, range->start, mapping))
				result = advice_apply_to_mapping(range, mapping, &allowed,
								 takes_private);
			rest = span_between(span_end(mapping), span_end(rest));
		}
	}
	for_each_cluster(index)
		wanted->of[index] &= allowed.of[index];
	return result;
}

/* ENOMEM is also how madvise() says that it has skipped a hole. */
static bool advice_give(struct span span, int advice)
{
	const int result = sys_advise(span, advice);

	return !result || (result == -ENOMEM && !sys_is_mapped(span));
}

bool advice_lift(struct cold_range *range)
{
	for_each_alike(run, range, cold_range_span(range)) {
		if (!advice_is_ours(range, run.start))
			continue;
		if (!advice_give(run, MADV_DOFORK))
			return false;
		advice_note(range, run, false);
	}
	return true;
}

bool advice_repeat(const struct cold_range *range, int advice)
{
	bool is_done = true;

	for_each_alike(run, range, cold_range_span(range)) {
		if (advice_is_ours(range, run.start))
			is_done &= advice_give(run, advice);
	}
	return is_done;
}
