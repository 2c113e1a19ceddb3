/* SPDX-License-Identifier: MIT */
/* Sizes slabs, and keeps their bitmaps of free blocks and returned pages. */
#include "malloc/slab.h"

#include <string.h>

#include "malloc/misuse.h"
#include "region/reclaim.h"
#include "region/region.h"

#define WORD_BITS 64

/*
 * Slab sizes, in grains, by how many a class already has. They are odd so that descriptors do not
 * all fall into the same few sets of the processor's caches.
 */
#define GRAINS_FEW 5
#define GRAINS_SOME 17
#define GRAINS_MANY 33
#define GRAINS_MAX 64
#define SIBLINGS_SOME 3
#define SIBLINGS_MANY 32

/* A class's size is at most this many times a power of two, so this search finds a perfect fit. */
#define GRAINS_TO_SEARCH 16

#define RECIPROCAL_SHIFT 40

_Static_assert(sizeof(struct slab) + GRAINS_FEW * REGION_GRAIN / BLOCK_ALIGNMENT / 8 <=
		       (size_t)GRAINS_FEW * REGION_DESCRIPTOR_BYTES,
	       "the longest bitmap fits the smallest slab's share of the descriptor table");
_Static_assert(GRAINS_MAX <= WORD_BITS, "returned_pages has a bit for each");

_Atomic size_t slab_refilled_bytes;

struct slab_class slab_class(size_t class)
{
	size_t size = class_size(class);

	ASSERT(class >= CLASS_FIRST && class < CLASS_SLAB_END);
	return (struct slab_class){ (uint32_t) class, (uint32_t)size,
				    (UINT64_C(1) << RECIPROCAL_SHIFT) / size + 1 };
}

/* @offset divided by the block size. It is exact up to the size of a slab. */
static size_t slab_divide(const struct slab_class *class, size_t offset)
{
	return offset * class->reciprocal >> RECIPROCAL_SHIFT;
}

static size_t slab_size(const struct slab_class *class, size_t siblings)
{
	size_t grains = siblings < SIBLINGS_SOME ? GRAINS_FEW :
			siblings < SIBLINGS_MANY ? GRAINS_SOME :
						   GRAINS_MANY;
	size_t size = align_up(size_max(grains * REGION_GRAIN, class->size), geometry_page());
	size_t last = size_min(size + GRAINS_TO_SEARCH * REGION_GRAIN, GRAINS_MAX * REGION_GRAIN);

	if (class->size <= CLASS_TABLE_MAX)
		return size;
	while (size < last && size - slab_divide(class, size) * class->size > size / 64)
		size += geometry_page();
	return size;
}

static char *slab_first_block(const struct slab *slab)
{
	return slab->region.span.start + slab->first_offset;
}

struct slab *slab_create(const struct slab_class *class, const struct target *target,
			 size_t siblings)
{
	const struct region_request request = {
		.size = slab_size(class, siblings),
		.block_size = class->size,
		.space = REGION_SPACE_MALLOC,
		/* A program that uses a block touches its first page, but perhaps no other. */
		.use = class->size > geometry_page() ? REGION_USE_UNKNOWN : REGION_USE_DENSE,
		.target = target,
		.tag = (uint8_t) class->class,
		.indexed = true,
	};
	struct region *region = region_allocate(&request);
	size_t stride = class_stride(class->class);
	struct slab *slab;

	if (!region)
		return NULL;
	ASSERT(region->span.size <= GRAINS_MAX * REGION_GRAIN);
	slab = slab_of_region(region);
	slab->first_offset = (uint16_t)((stride - (uintptr_t)region->span.start % stride) % stride);
	slab->capacity = (uint16_t)slab_divide(class, region->span.size - slab->first_offset);
	slab->free_count = slab->capacity;
	slab->lowest_word = 0;
	slab->returned_pages = 0;
	slab->first_unused = region->zeroed ? 0 : slab->capacity;
	slab->is_purged = false;
	memset(slab->free_map, 0xff, slab->capacity / WORD_BITS * sizeof(slab->free_map[0]));
	if (slab->capacity % WORD_BITS)
		slab->free_map[slab->capacity / WORD_BITS] =
			(UINT64_C(1) << slab->capacity % WORD_BITS) - 1;
	return slab;
}

size_t slab_returned_bytes(const struct slab *slab)
{
	return (size_t)__builtin_popcountl(slab->returned_pages) * geometry_page();
}

void slab_destroy(struct slab *slab)
{
	ASSERT(slab->free_count == slab->capacity);
	if (slab->returned_pages)
		relaxed_add(&slab_refilled_bytes, slab_returned_bytes(slab));
	region_free(&slab->region);
}

/* Whether blocks @first up to, but not including, @end are all free. */
static bool slab_range_is_free(const struct slab *slab, size_t first, size_t end)
{
	for (; first < end; first = align_down(first, WORD_BITS) + WORD_BITS) {
		uint64_t taken = ~slab->free_map[first / WORD_BITS] >> first % WORD_BITS;

		if (taken && first + (size_t)__builtin_ctzl(taken) < end)
			return false;
	}
	return true;
}

static uint64_t slab_free_pages(const struct slab *slab, const struct slab_class *class)
{
	const size_t page = geometry_page();
	uint64_t pages = 0;

	for (size_t index = 0; index < slab->region.span.size / page; index++) {
		size_t first = slab_divide(class, size_excess(index * page, slab->first_offset));
		size_t last = slab_divide(class, (index + 1) * page - 1 - slab->first_offset);

		if (slab_range_is_free(slab, first, size_min(last + 1, slab->capacity)))
			pages |= UINT64_C(1) << index;
	}
	return pages;
}

/* A bit for each page that any of @blocks lies in. */
static uint64_t slab_pages_under(const struct slab *slab, struct span blocks)
{
	const size_t offset = (size_t)(blocks.start - slab->region.span.start);
	const size_t first = offset / geometry_page(),
		     last = (offset + blocks.size - 1) / geometry_page();

	ASSERT(blocks.size && offset + blocks.size <= slab->region.span.size);
	return UINT64_MAX << first & UINT64_MAX >> (WORD_BITS - 1 - last);
}

/* @blocks spans those just taken, and no free block lies within it. */
static void slab_note_taken(struct slab *slab, const struct slab_class *class, struct span blocks)
{
	const size_t end = slab_divide(class, (size_t)(span_end(blocks) - slab_first_block(slab)));
	uint64_t refilled;

	slab->first_unused = (uint16_t)size_max(slab->first_unused, end);
	if (likely(!slab->returned_pages))
		return;
	refilled = slab->returned_pages & slab_pages_under(slab, blocks);
	slab->returned_pages &= ~refilled;
	relaxed_add(&slab_refilled_bytes, (size_t)__builtin_popcountl(refilled) * geometry_page());
}

bool slab_next_is_zero(const struct slab *slab, const struct slab_class *class)
{
	size_t word = slab->lowest_word, index;

	ASSERT(slab->free_count);
	while (!slab->free_map[word])
		word++;
	index = word * WORD_BITS + (size_t)__builtin_ctzl(slab->free_map[word]);
	return index >= slab->first_unused ||
	       !(slab_pages_under(slab, (struct span){ slab_first_block(slab) + index * class->size,
						       class->size }) &
		 ~slab->returned_pages);
}

size_t slab_take(struct slab *slab, const struct slab_class *class, void **end, size_t count)
{
	const size_t size = class->size;
	const size_t taken = size_min(count, slab->free_count);
	void **const lowest = end - taken;
	size_t word = slab->lowest_word;

	ASSERT(taken && !slab->is_purged);
	for (;; word++) {
		char *base = slab_first_block(slab) + word * WORD_BITS * size;
		uint64_t bits = slab->free_map[word];

		for (; bits && end != lowest; bits &= bits - 1)
			*--end = base + (size_t)__builtin_ctzl(bits) * size;
		slab->free_map[word] = bits;
		if (end == lowest)
			break;
	}
	slab->lowest_word = (uint16_t)word;
	slab->free_count = (uint16_t)(slab->free_count - taken);
	slab_note_taken(slab, class, span_between(lowest[taken - 1], (char *)lowest[0] + size));
	return taken;
}

size_t slab_put(struct slab *slab, const struct slab_class *class, void *const *blocks,
		size_t count)
{
	const struct slab_class kind = *class;
	const uintptr_t first = (uintptr_t)slab_first_block(slab);
	const size_t extent = (size_t)slab->capacity * kind.size;
	size_t lowest = slab->lowest_word;
	size_t done;

	for (done = 0; done < count; done++) {
		size_t offset = (uintptr_t)blocks[done] - first;
		size_t index = slab_divide(&kind, offset);
		size_t word = index / WORD_BITS;
		uint64_t bit = UINT64_C(1) << index % WORD_BITS;

		if (offset >= extent)
			break;
		if (unlikely(index * kind.size != offset))
			misuse_inside_block(blocks[done]);
		if (unlikely(slab->free_map[word] & bit))
			misuse_double_free(blocks[done]);
		slab->free_map[word] |= bit;
		lowest = size_min(lowest, word);
	}
	/* The first block led to this slab by its page, so it lies in the slack at one end. */
	if (unlikely(!done))
		misuse_inside_block(blocks[0]);
	slab->lowest_word = (uint16_t)lowest;
	slab->free_count = (uint16_t)(slab->free_count + done);
	ASSERT(slab->free_count <= slab->capacity && !slab->is_purged);
	return done;
}

bool slab_block_is_free(const struct slab *slab, const struct slab_class *class, const char *block)
{
	size_t offset = (uintptr_t)block - (uintptr_t)slab_first_block(slab);
	size_t index = slab_divide(class, offset);

	if (offset >= (size_t)slab->capacity * class->size || index * class->size != offset)
		misuse_inside_block(block);
	return slab_range_is_free(slab, index, index + 1);
}

uint64_t slab_spare_pages(const struct slab *slab, const struct slab_class *class)
{
	return slab_free_pages(slab, class) & ~slab->returned_pages;
}

size_t slab_return_spare_pages(struct slab *slab, const struct slab_class *class)
{
	const size_t page = geometry_page();
	const size_t before = slab_returned_bytes(slab);

	for (uint64_t spare = slab_spare_pages(slab, class); spare;) {
		/* Adding the lowest bit carries through the lowest run of ones. */
		uint64_t run = spare & ~(spare + (spare & -spare));
		struct span pages = { slab->region.span.start + (size_t)__builtin_ctzl(run) * page,
				      (size_t)__builtin_popcountl(run) * page };

		if (reclaim_pages(pages))
			slab->returned_pages |= run;
		spare &= ~run;
	}
	return slab_returned_bytes(slab) - before;
}

void slab_check(const struct slab *slab, const struct slab_class *class)
{
	size_t words = (slab->capacity + WORD_BITS - 1U) / WORD_BITS;
	size_t free_count = 0;

	REQUIRE(slab->region.space == REGION_SPACE_MALLOC && slab->region.indexed);
	REQUIRE(slab->first_offset + (size_t)slab->capacity * class->size <=
		slab->region.span.size);
	REQUIRE(sizeof(*slab) + words * sizeof(slab->free_map[0]) <=
		region_descriptor_room(slab->region.span.size));
	REQUIRE((uintptr_t)slab_first_block(slab) % class_stride(class->class) == 0);
	for (size_t word = 0; word < words; word++) {
		REQUIRE(word >= slab->lowest_word || !slab->free_map[word]);
		free_count += (size_t)__builtin_popcountl(slab->free_map[word]);
	}
	REQUIRE(slab_range_is_free(slab, slab->first_unused, slab->capacity));
	REQUIRE(free_count == slab->free_count && free_count <= slab->capacity);
	REQUIRE(!(slab->returned_pages & ~slab_free_pages(slab, class)));
}
