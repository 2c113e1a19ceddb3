/* SPDX-License-Identifier: MIT */
/* Keeps the descriptors and their map, both outside the code's pages. */
#include "code/block.h"

#include <stdlib.h>

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "base/kernel/sys.h"

static size_t blocks_map_size(struct span covered)
{
	return covered.size / GRANULE * sizeof(uint32_t);
}

/* The map, and then the batches' addresses. Two extra batches allow for the spares and number 0. */
static struct span blocks_tables(const struct blocks *blocks)
{
	const size_t batches = blocks->covered.size / GRANULE / BATCH_BLOCKS + 2;

	return (struct span){ (char *)blocks->map,
			      align_up(blocks_map_size(blocks->covered) + batches * sizeof(void *),
				       geometry_page()) };
}

int blocks_init(struct blocks *blocks, struct span covered)
{
	struct span tables;
	int result;

	*blocks = (struct blocks){ .covered = covered };
	list_init(&blocks->spares);
	tables = blocks_tables(blocks);
	result = sys_map(&tables, SYS_PLACE_ANYWHERE);
	if (result)
		return result;
	sys_advise(tables, MADV_NOHUGEPAGE);
	blocks->map = (_Atomic uint32_t *)(void *)tables.start;
	blocks->batches = (struct block **)(void *)(tables.start + blocks_map_size(covered));
	return 0;
}

void blocks_destroy(struct blocks *blocks)
{
	if (!blocks->map)
		return;
	for (size_t batch = 0; batch < blocks->batch_count; batch++) {
		for (size_t i = 0; i < BATCH_BLOCKS; i++)
			free((char *)blocks->batches[batch][i].public.name);
		free(blocks->batches[batch]);
	}
	dispose(blocks_tables(blocks));
}

bool blocks_stock(struct blocks *blocks, struct fallow_code_space *space)
{
	struct block *batch;

	if (likely(blocks->spares.next != blocks->spares.previous))
		return true;
	batch = inject_failure(INJECT_MALLOC) ? NULL : calloc(BATCH_BLOCKS, sizeof(*batch));
	if (!batch)
		return false;
	for (size_t i = blocks->batch_count ? 0 : 1; i < BATCH_BLOCKS; i++) {
		batch[i].space = space;
		batch[i].number = (uint32_t)(blocks->batch_count * BATCH_BLOCKS + i);
		list_push_back(&blocks->spares, &batch[i].link);
	}
	blocks->batches[blocks->batch_count++] = batch;
	return true;
}

struct block *blocks_find(const struct blocks *blocks, const char *address)
{
	struct block *block = blocks_at(blocks, address);
	struct span code;

	if (!block || !block_is_published(block))
		return NULL;
	/* Since the map was read, the descriptor may have passed to another blob. */
	code.start = (char *)__atomic_load_n(&block->public.start, __ATOMIC_RELAXED);
	code.size = __atomic_load_n(&block->public.size, __ATOMIC_RELAXED);
	return span_contains(code, address) ? block : NULL;
}
