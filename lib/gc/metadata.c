/* SPDX-License-Identifier: MIT */
/* Maps the side metadata. It is address space, and only what is used is resident. */
#include "gc/metadata.h"

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/threads/fork.h"
#include "region/pool.h"
#include "region/reclaim.h"

struct gc_leaf **gc_leaves;

/* Sets *@place, unless another thread does so first. */
static int gc_metadata_map(void **place, size_t size)
{
	struct span mapping = { .size = size };
	bool is_first;
	int error;

	if (__atomic_load_n(place, __ATOMIC_ACQUIRE))
		return 0;
	error = sys_map(&mapping, SYS_PLACE_ANYWHERE);
	if (error)
		return error;
	sys_advise(mapping, MADV_NOHUGEPAGE);
	fork_notice();
	/* Not a compare-and-swap: to ThreadSanitizer a failed one is a write, racing with every reader. */
	lock_acquire(&pool.lock);
	is_first = !*place;
	if (is_first)
		__atomic_store_n(place, mapping.start, __ATOMIC_RELEASE);
	lock_release(&pool.lock);
	if (!is_first)
		dispose(mapping);
	return 0;
}

struct gc_leaf *gc_metadata_find(uintptr_t address)
{
	if (address >> GC_LEAF_SHIFT >= GC_LEAVES)
		return NULL;
	return __atomic_load_n(&gc_leaves[address >> GC_LEAF_SHIFT], __ATOMIC_ACQUIRE);
}

RACY struct gc_block *gc_metadata_find_block(uintptr_t address)
{
	struct gc_leaf *leaf = gc_leaves ? gc_metadata_find(address) : NULL;
	struct gc_block *block = leaf ? &leaf->blocks[gc_block_index((void *)address)] : NULL;

	if (!block || !__atomic_load_n(&block->owner, __ATOMIC_ACQUIRE))
		return NULL;
	block = block->first;
	return span_contains(block->span, (void *)address) ? block : NULL;
}

void gc_metadata_populate(struct span span)
{
	for (char *at = span.start, *end; at < span_end(span); at = end) {
		end = span_end(span_common(
			span, span_around((struct span){ at, 1 }, (size_t)1 << GC_LEAF_SHIFT)));
		sys_advise(span_around(span_between((char *)gc_block_of(at),
						    (char *)(gc_block_of(end - 1) + 1)),
				       geometry_page()),
			   MADV_POPULATE_WRITE);
	}
}

void gc_metadata_discard_bits(enum gc_bitmap bitmap, struct span blocks)
{
	const struct span bits = { (char *)gc_bitmap_of(bitmap, blocks.start),
				   blocks.size / WORD / CHAR_BIT };
	const struct span pages = span_inside(bits, geometry_page());

	if (pages.size)
		sys_advise(pages, MADV_DONTNEED);
}

/* Returns the bitmaps of memory that has gone back to the kernel. They would otherwise stay resident for good. */
static void gc_metadata_forget(struct span freed)
{
	const size_t reach = (size_t)1 << GC_LEAF_SHIFT;
	const struct span leaves = span_around(freed, reach);

	for (char *at = leaves.start; at < span_end(leaves); at += reach) {
		const struct span blocks =
			span_inside(span_common(freed, (struct span){ at, reach }), GC_BLOCK_SIZE);

		if (!blocks.size || !gc_metadata_find((uintptr_t)at))
			continue;
		for (enum gc_bitmap bitmap = 0; bitmap < GC_BITMAPS; bitmap++)
			gc_metadata_discard_bits(bitmap, blocks);
	}
}

int gc_metadata_open(void)
{
	static const struct reclaim_client client = { .forget = gc_metadata_forget };
	const int error = gc_metadata_map((void **)&gc_leaves, GC_LEAVES * sizeof(void *));

	if (!error)
		reclaim_register(region_space_of(FALLOW_SPACE_OLD), &client);
	return error;
}

int gc_metadata_cover(struct span span)
{
	const uintptr_t last = ((uintptr_t)span_end(span) - 1) >> GC_LEAF_SHIFT;
	int error = 0;

	for (uintptr_t leaf = (uintptr_t)span.start >> GC_LEAF_SHIFT; !error && leaf <= last;
	     leaf++)
		error = gc_metadata_map((void **)&gc_leaves[leaf], sizeof(struct gc_leaf));
	return error;
}
