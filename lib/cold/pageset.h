/* SPDX-License-Identifier: MIT */
/* Clusters, the runs of pages that are compressed together, and sets of their pages. */
#ifndef FALLOW_COLD_PAGESET_H
#define FALLOW_COLD_PAGESET_H

#include "base/kernel/geometry.h"

#define CLUSTER_PAGES 16

/* In the largest unit, that of 16 KiB pages. */
#define CLUSTERS_MAX 128

/* A bit for each of a cluster's pages. */
typedef uint16_t pageset;

#define PAGESET_ALL UINT16_MAX

/* One for each cluster of a unit. */
struct pagesets {
	pageset of[CLUSTERS_MAX];
};

static inline size_t cluster_size(void)
{
	return CLUSTER_PAGES * geometry_page();
}

static inline size_t cluster_count(void)
{
	return geometry_unit() / cluster_size();
}

#define for_each_cluster(index) for (size_t index = 0; (index) < cluster_count(); (index)++)

static inline pageset pageset_without(pageset pages, pageset others)
{
	return (pageset)(pages & ~others);
}

static inline pageset pageset_first(pageset pages)
{
	return (pageset)(pages & -pages);
}

/* Adding the lowest bit carries through the lowest run of ones. */
static inline pageset pageset_first_run(pageset pages)
{
	return pageset_without(pages, (pageset)(pages + pageset_first(pages)));
}

#define for_each_run(run, pages)                                                         \
	for (pageset run##_rest = (pages), run; ((run) = pageset_first_run(run##_rest)); \
	     run##_rest ^= (run))

static inline size_t pageset_size(pageset pages)
{
	return bits_count(pages) * geometry_page();
}

/* Where @run starts once the cluster's pages @kept have been packed together. */
static inline size_t pageset_offset(pageset run, pageset kept)
{
	return pageset_size(kept & (pageset)(pageset_first(run) - 1));
}

static inline struct span pageset_span(pageset run, char *cluster)
{
	return (struct span){ cluster + pageset_offset(run, PAGESET_ALL), pageset_size(run) };
}

/* Those of @pages that are in the cluster at @cluster. */
static inline pageset pageset_within(struct span pages, char *cluster)
{
	pages = span_common(pages, (struct span){ cluster, cluster_size() });
	if (!pages.size)
		return 0;
	return (pageset)(((1U << pages.size / geometry_page()) - 1)
			 << (size_t)(pages.start - cluster) / geometry_page());
}

/* These work on the sets of the unit at @unit, and ignore any of @pages that are outside it. */
static inline void pagesets_add(struct pagesets *sets, char *unit, struct span pages)
{
	pages = span_common(pages, (struct span){ unit, geometry_unit() });
	for (char *at = address_down(pages.start, cluster_size());
	     pages.size && at < span_end(pages); at += cluster_size())
		sets->of[(size_t)(at - unit) / cluster_size()] |= pageset_within(pages, at);
}

static inline void pagesets_remove(struct pagesets *sets, char *unit, struct span pages)
{
	for_each_cluster(index)
		sets->of[index] = pageset_without(
			sets->of[index], pageset_within(pages, unit + index * cluster_size()));
}

static inline bool pagesets_have(const struct pagesets *sets, const char *unit, const char *page)
{
	const size_t number = (size_t)(page - unit) / geometry_page();

	return sets->of[number / CLUSTER_PAGES] >> number % CLUSTER_PAGES & 1;
}

/* The first run of pages from @from on, across clusters; or an empty span. */
static inline struct span pagesets_next_run(const struct pagesets *sets, char *unit, char *from)
{
	char *const limit = unit + geometry_unit(), *end;

	while (from < limit && !pagesets_have(sets, unit, from))
		from += geometry_page();
	for (end = from; end < limit && pagesets_have(sets, unit, end);)
		end += geometry_page();
	return span_between(from, end);
}

#define for_each_run_in_unit(run, sets, unit)                                   \
	for (struct span run = pagesets_next_run(sets, unit, unit); (run).size; \
	     (run) = pagesets_next_run(sets, unit, span_end(run)))

static inline bool pagesets_have_any(const struct pagesets *sets, char *unit, struct span pages)
{
	for_each_cluster(index) {
		if (sets->of[index] & pageset_within(pages, unit + index * cluster_size()))
			return true;
	}
	return false;
}

static inline size_t pagesets_size(const struct pagesets *sets)
{
	size_t size = 0;

	for_each_cluster(index)
		size += pageset_size(sets->of[index]);
	return size;
}

#endif
