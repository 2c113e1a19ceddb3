/* SPDX-License-Identifier: MIT */
/* Keeps the descriptors and their map, both outside the code's pages. */
#include "code/blob.h"

#include <stdlib.h>

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "base/kernel/sys.h"

static size_t blobs_map_size(struct span covered)
{
	return covered.size / GRANULE * sizeof(uint32_t);
}

/* The map, and then the batches' addresses. Two extra batches allow for the spares and number 0. */
static struct span blobs_tables(const struct blobs *blobs)
{
	const size_t batches = blobs->covered.size / GRANULE / BATCH_BLOBS + 2;

	return (struct span){ (char *)blobs->map,
			      align_up(blobs_map_size(blobs->covered) + batches * sizeof(void *),
				       geometry_page()) };
}

int blobs_init(struct blobs *blobs, struct span covered)
{
	struct span tables;
	int result;

	*blobs = (struct blobs){ .covered = covered };
	list_init(&blobs->spares);
	tables = blobs_tables(blobs);
	result = sys_map(&tables, SYS_PLACE_ANYWHERE);
	if (result)
		return result;
	sys_advise(tables, MADV_NOHUGEPAGE);
	blobs->map = (_Atomic uint32_t *)(void *)tables.start;
	blobs->batches = (struct blob **)(void *)(tables.start + blobs_map_size(covered));
	return 0;
}

void blobs_destroy(struct blobs *blobs)
{
	if (!blobs->map)
		return;
	for (size_t batch = 0; batch < blobs->batch_count; batch++) {
		for (size_t i = 0; i < BATCH_BLOBS; i++)
			free((char *)blobs->batches[batch][i].public.name);
		free(blobs->batches[batch]);
	}
	dispose(blobs_tables(blobs));
}

bool blobs_stock(struct blobs *blobs, struct fallow_code_space *space)
{
	struct blob *batch;

	if (likely(blobs->spares.next != blobs->spares.previous))
		return true;
	batch = inject_failure(INJECT_MALLOC) ? NULL : calloc(BATCH_BLOBS, sizeof(*batch));
	if (!batch)
		return false;
	for (size_t i = blobs->batch_count ? 0 : 1; i < BATCH_BLOBS; i++) {
		batch[i].space = space;
		batch[i].number = (uint32_t)(blobs->batch_count * BATCH_BLOBS + i);
		list_push_back(&blobs->spares, &batch[i].link);
	}
	blobs->batches[blobs->batch_count++] = batch;
	return true;
}

struct blob *blobs_find(const struct blobs *blobs, const char *address)
{
	struct blob *blob = blobs_at(blobs, address);
	struct span code;

	if (!blob || !blob_is_published(blob))
		return NULL;
	/* Since the map was read, the descriptor may have passed to another blob. */
	code.start = (char *)__atomic_load_n(&blob->public.start, __ATOMIC_RELAXED);
	code.size = __atomic_load_n(&blob->public.size, __ATOMIC_RELAXED);
	return span_contains(code, address) ? blob : NULL;
}
