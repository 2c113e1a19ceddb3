/* SPDX-License-Identifier: MIT */
/*
 * Cold ranges: the cold service's record of each unit. A page that it has taken is "away". The page
 * is first quarantined, unchanged, in case the program misses it. After that it is compressed with
 * the rest of its cluster into an entry of the store.
 *
 * Only the service's thread uses lib/cold/, but for what the host does under the lock, and a new child.
 */
#ifndef FALLOW_COLD_RANGE_H
#define FALLOW_COLD_RANGE_H

#include "base/threads/lock.h"
#include "cold/pageset.h"
#include "cold/store.h"
#include "region/adoption.h"

struct cluster {
	pageset registered;
	pageset taken;	  /* by the last probe, and packed together in the quarantine */
	bool may_be_held; /* by the kernel, so that those pages must be moved back and not copied */
	pageset quarantined;
	pageset compressed;
	pageset stored; /* in @entry, where those that are no longer @compressed are stale */
	/*
	 * Pages whose discard has been announced, until they are seen to be missing. The kernel
	 * announces before it acts, and would miss a page that was taken in between.
	 */
	pageset discarding;
	_Atomic pageset advised; /* see advice.h */

	/* See loan.h. */
	pageset borrowed;
	uint8_t lendings[CLUSTER_PAGES];

	/* See budget.h. */
	pageset hot;
	uint8_t backoff;
	enum adoption_stay stay; /* the last reason for a page to come back */
	uint64_t hot_at;
	uint64_t hot_until;

	struct cold_store_entry entry;
	uint64_t checksum; /* of the entry's index */
};

struct cold_range {
	char *_Atomic start;		 /* NULL in a free record */
	struct cold_range *_Atomic next; /* with the same hash, or else free */
	size_t number;
	uint64_t round;	  /* of the scanner, in which it was last visited */
	char *quarantine; /* while there is a probe */
	uint64_t probe_start;
	uint64_t awaited_since;	 /* when a page that may be held first failed to move back */
	uint64_t changes_before; /* how many had been announced by then */
	uint64_t release_after;	 /* it stays registered until then */
	bool is_registered;	 /* in part, at least */
	bool is_withheld;	 /* from children */
	bool was_huge;		 /* until a probe split its page */
	bool was_full;		 /* its last probe was of every page */
	bool quarantine_is_registered;
	bool quarantine_is_inherited; /* by the child of the fork under way */
	bool unshare_is_put_off;      /* see cow.h */
	bool has_cow_pages;	      /* since then, a page has refused to move */
	struct cluster clusters[];
};

/*
 * Guards the removal of ranges, which are withheld, and their @advised pages; and is held throughout a probe.
 * The cold service only tries it, since its holder's stack may be cold.
 */
extern struct lock cold_ranges_lock;

/* Set while the lock's holder waits for the service to meet a request. These two then need not take it. */
extern bool cold_ranges_are_lent;
bool cold_ranges_try_lock(void);
void cold_ranges_unlock(void);

#define cold_ranges_assert_locked() \
	ASSERT(cold_ranges_are_lent || critical_holds_all_locks || lock_is_mine(&cold_ranges_lock))

/* For the unit at @address, or NULL. The second makes one if need be. */
struct cold_range *cold_range_find(const char *address);
struct cold_range *cold_range_make(char *unit);

/* It must be neither registered nor withheld. */
void cold_range_remove(struct cold_range *range);

/* The next range that overlaps @span after @range, or the first if that is NULL. They come in any order. */
struct cold_range *cold_range_next(const struct cold_range *range, struct span span);

#define COLD_EVERYWHERE ((struct span){ NULL, PTRDIFF_MAX })

#define for_each_cold_range_in(range, span) \
	for (struct cold_range *range = NULL; ((range) = cold_range_next(range, span));)
#define for_each_cold_range(range) for_each_cold_range_in(range, COLD_EVERYWHERE)

#define for_each_cluster_of(cluster, range)                             \
	for (typeof(&(range)->clusters[0]) cluster = (range)->clusters; \
	     (cluster) < (range)->clusters + cluster_count(); (cluster)++)

void cold_range_close_all(void);

static inline struct span cold_range_span(const struct cold_range *range)
{
	return (struct span){ range->start, geometry_unit() };
}

static inline char *cold_range_cluster_start(const struct cold_range *range,
					     const struct cluster *cluster)
{
	return range->start + (size_t)(cluster - range->clusters) * cluster_size();
}

/* Those of @pages that are in @cluster. */
static inline pageset cold_range_pages(const struct cold_range *range,
				       const struct cluster *cluster, struct span pages)
{
	return pageset_within(pages, cold_range_cluster_start(range, cluster));
}

static inline struct cluster *cold_range_cluster(struct cold_range *range, const char *address)
{
	return &range->clusters[(size_t)(address - range->start) / cluster_size()];
}

static inline pageset cluster_away(const struct cluster *cluster)
{
	return cluster->quarantined | cluster->compressed;
}

size_t cold_range_away_size(const struct cold_range *range);
bool cold_range_has_quarantined(const struct cold_range *range);

/* Whether it is of the region layer's memory. The second tells that layer what is away. */
bool cold_range_is_pooled(const struct cold_range *range);
void cold_range_publish(const struct cold_range *range);

/* Records that @pages are not away any more, and drops their copies. */
void cluster_forget(struct cluster *cluster, pageset pages);

/* Its entry stays for as long as it has any. @cold_borrowed_size is the sum over all clusters. */
void cluster_set_borrowed(struct cluster *cluster, pageset pages);
extern size_t cold_borrowed_size;

/* Returns how many bytes its entries take in the store. */
size_t cold_range_check(const struct cold_range *range);

#endif
