/* SPDX-License-Identifier: MIT */
/* Keeps the credit, which belongs to the whole heap. A sparse kind of block cannot spend it. */
#include "region/density.h"

#include "region/pool.h"
#include "uffd/pager.h"

/* Slabs have eight kinds for each doubling of their block size, and other regions have one. */
#define SLAB_STEP_SHIFT 3
#define SLAB_KINDS (4U << SLAB_STEP_SHIFT)
#define KINDS (SLAB_KINDS + 14)

#define SAMPLE_EVERY (256 * KIB)
#define SAMPLE_SPARSE_EVERY (2 * MIB)

/* A grant of credit is what can be wasted when the program stops filling its blocks. */
#define GRANT_MIN (4 * MIB)
#define GRANT_SHARE 8
#define LONG_GRANT_SHARE 4 /* for blocks of a unit or more, too few of which fit in an eighth */

/* One block may overdraw the credit, if it is at most this share of the heap. */
#define OVERDRAFT_SHARE 2

/* In 256ths, as the pager reports: the most that a dense block leaves untouched. */
#define UNTOUCHED_MAX (PAGER_SAMPLE_WHOLE / 8)

/* The latest sample has this share in a kind's average. */
#define AVERAGE_SHARE 4

struct block_kind {
	struct pager_sample sample;
	unsigned int untouched; /* the average, or the latest sample's if that is more */
	size_t unsampled;	/* fresh bytes since the last sample */
	struct span previous;	/* the latest block, which is the one to sample */
};

static struct {
	ptrdiff_t credit;
	size_t last_grant;
	struct block_kind *last_of_regions;
	struct block_kind kinds[KINDS];
} density;

static struct block_kind *density_kind(const struct region_request *request)
{
	const size_t last = size_max(request->block_size ? request->block_size - 1 : request->size,
				     REGION_GRAIN);
	const size_t doublings = size_log2(last) - REGION_GRAIN_SHIFT;
	const size_t step =
		last >> (size_log2(last) - SLAB_STEP_SHIFT) & ((1U << SLAB_STEP_SHIFT) - 1);

	lock_assert_held(&pool.lock);
	if (request->block_size)
		return &density.kinds[size_min((doublings << SLAB_STEP_SHIFT) + step,
					       SLAB_KINDS - 1)];
	return &density.kinds[size_min(SLAB_KINDS + doublings, KINDS - 1)];
}

/* Takes the answers that have arrived. Returns whether any is for a kind that is dense. */
static bool density_take_samples(void)
{
	bool is_dense = false;

	for (struct block_kind *kind = density.kinds; kind < density.kinds + KINDS; kind++) {
		unsigned int untouched;

		if (!pager_take_sample(&kind->sample, &untouched))
			continue;
		kind->untouched = (unsigned int)size_max(
			untouched,
			(kind->untouched * (AVERAGE_SHARE - 1) + untouched) / AVERAGE_SHARE);
		is_dense |= kind->untouched <= UNTOUCHED_MAX;
	}
	return is_dense;
}

bool density_runs_short(size_t size)
{
	lock_assert_held(&pool.lock);
	return density.credit < (ptrdiff_t)size;
}

bool density_is_sparse(const struct region_request *request)
{
	return density_kind(request)->untouched > UNTOUCHED_MAX;
}

bool density_spend(const struct region_request *request, size_t size)
{
	struct block_kind *kind = density_kind(request);

	/* Samples that come while there is much credit earn none, or it would pile up. */
	if (density_take_samples() && density_runs_short(size_max(size, density.last_grant / 2))) {
		density.last_grant =
			size_max(size_min(2 * density.last_grant,
					  pool.used / (size >= geometry_unit() ? LONG_GRANT_SHARE :
										 GRANT_SHARE)),
				 GRANT_MIN);
		density.credit += (ptrdiff_t)density.last_grant;
	}
	if (kind->untouched > UNTOUCHED_MAX || density.credit <= 0 ||
	    size > size_max((size_t)density.credit, pool.used / OVERDRAFT_SHARE))
		return false;
	density.credit -= (ptrdiff_t)size;
	/* By the time this credit is spent, that block will be too old to be worth sampling. */
	kind->previous.size = 0;
	return true;
}

/*
 * A program that fills its blocks has filled a region by the time it asks for another, and a slab
 * by the time it needs another of that kind. So the previous one is sampled.
 */
void density_sample(const struct region_request *request)
{
	struct block_kind *kind =
		request->block_size ? density_kind(request) : density.last_of_regions;

	if (!kind || !kind->previous.size ||
	    kind->unsampled <
		    (kind->untouched > 4 * UNTOUCHED_MAX ? SAMPLE_SPARSE_EVERY : SAMPLE_EVERY))
		return;
	pager_sample(kind->previous, &kind->sample);
	kind->previous.size = kind->unsampled = 0;
}

void density_observe(const struct region_request *request, struct span fresh)
{
	struct block_kind *kind = density_kind(request);
	const size_t unused = request->headroom + region_span_size(0, request->has_trailer);

	ASSERT(request->use == REGION_USE_UNKNOWN);
	kind->previous = (struct span){ fresh.start, align_down(size_excess(fresh.size, unused),
								geometry_page()) };
	kind->unsampled += fresh.size;
	if (!request->block_size)
		density.last_of_regions = kind;
}

void density_forget(struct span span)
{
	struct block_kind *kind = density.last_of_regions;

	lock_assert_held(&pool.lock);
	if (kind && span_overlaps(kind->previous, span))
		kind->previous.size = 0;
}
