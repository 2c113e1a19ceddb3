/* SPDX-License-Identifier: MIT */
/*
 * The codec and its buffers. An entry is an index, and then a frame for each *chunk* of the cluster, so that a fault
 * unpacks little more than its page. The checksums are of the uncompressed pages, so they cover the whole way
 * back. Only the compressor_do_*() functions read pages or entries, and they run on a concealed stack.
 */
#include "cold/compressor.h"
#include "cold/proxy.h"

#include <errno.h>
#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/message.h"
#include "cold/conceal.h"
#include "store/codec.h"

/* Pages are left alone unless this share of them is saved. */
#define SAVED_SHARE 8

/* Heaps compress within 7% as well as in chunks four times the size. For smaller ones see performance.md. */
#define CHUNK_SIZE (16 * KIB)

/* An entry's index has one for each chunk. */
struct frame {
	uint32_t size;
	uint32_t checksum;
};

enum compressor_buffer {
	COMPRESSOR_GATHERED,
	COMPRESSOR_UNPACKED,
	COMPRESSOR_COPIED,
	COMPRESSOR_PACKED, /* which takes two */
	COMPRESSOR_BUFFER_COUNT = COMPRESSOR_PACKED + 2,
};

static struct {
	struct codec codec;
	struct span buffers;
	struct span stack;
	/* The entry of which some pages are still in COMPRESSOR_UNPACKED, unless its size is 0. */
	struct cold_store_entry unpacked;
	pageset unpacked_pages;
	uint64_t unpacked_checksum;
} compressor;

struct unpack_job {
	const struct cluster *cluster;
	pageset pages;
	enum cold_store_access access;
	int read_error;
	bool is_damaged;
};

/* Pages that lie packed together. */
struct packed_pages {
	const char *start;
	pageset pages;
};

struct compress_job {
	struct cluster *cluster;
	pageset added;
	struct packed_pages source; /* of those */
	bool must_shrink;
	int result;
};

/* Also for comparing. */
struct copy_job {
	const struct cluster *cluster;
	pageset pages;
	const char *quarantine;
};

static struct span compressor_buffer(enum compressor_buffer which, size_t size)
{
	return (struct span){ compressor.buffers.start + which * cluster_size(), size };
}

/* A library's first call may bind a symbol, and so read what the loader has from malloc. */
int compressor_warm_up(void)
{
	const struct span pages = compressor_buffer(COMPRESSOR_GATHERED, cluster_size());
	const struct span back = compressor_buffer(COMPRESSOR_UNPACKED, cluster_size());
	struct span packed = compressor_buffer(COMPRESSOR_PACKED, cluster_size());

	for (size_t i = 0; i < pages.size; i++)
		pages.start[i] = (char)(i * i >> 9 & 0x1f);
	packed.size = codec_compress(&compressor.codec, packed, pages);
	return codec_decompress(&compressor.codec, back, packed) &&
			       codec_checksum(back.start, back.size) ==
				       codec_checksum(pages.start, pages.size) ?
		       0 :
		       -ELIBBAD;
}

int compressor_open(void)
{
	int result =
		conceal_make_blank(&compressor.buffers, COMPRESSOR_BUFFER_COUNT * cluster_size());

	if (!result)
		result = conceal_make_stack(&compressor.stack);
	if (!result)
		result = codec_open(&compressor.codec, NULL);
	if (!result)
		result = conceal_as_blank(compressor.codec.workspace);
	return result;
}

void compressor_close(void)
{
	codec_close(&compressor.codec);
	dispose(compressor.buffers);
	dispose(compressor.stack);
	compressor = (typeof(compressor)){ 0 };
}

void compressor_inherit(void)
{
	codec_reset(&compressor.codec);
	compressor.unpacked.size = 0;
}

static size_t compressor_chunk_count(void)
{
	return size_min(cluster_size() / CHUNK_SIZE, CLUSTER_PAGES);
}

static size_t compressor_index_size(void)
{
	return compressor_chunk_count() * sizeof(struct frame);
}

static pageset compressor_chunk(size_t index)
{
	const size_t pages = CLUSTER_PAGES / compressor_chunk_count();

	return (pageset)(((1U << pages) - 1) << index * pages);
}

/* The part of @buffer that has the chunk's pages, once the cluster's pages @kept have been packed together. */
static struct span compressor_chunk_in(enum compressor_buffer buffer, size_t index, pageset kept)
{
	return (struct span){ compressor_buffer(buffer, 0).start +
				      pageset_offset(compressor_chunk(index), kept),
			      pageset_size(compressor_chunk(index) & kept) };
}

static uint32_t compressor_checksum(struct span bytes)
{
	return (uint32_t)codec_checksum(bytes.start, bytes.size);
}

static bool compressor_is_current(struct cold_store_entry entry)
{
	return memcmp(&compressor.unpacked, &entry, sizeof(entry)) == 0;
}

static bool compressor_has_unpacked(const struct cluster *cluster, pageset pages)
{
	return compressor_is_current(cluster->entry) &&
	       !pageset_without(pages, compressor.unpacked_pages);
}

static void compressor_do_unpack(void *data)
{
	struct unpack_job *job = data;
	const struct cluster *cluster = job->cluster;
	struct frame index[CLUSTER_PAGES];
	struct span packed;

	if (!compressor_is_current(cluster->entry))
		compressor.unpacked_pages = 0;
	compressor.unpacked = cluster->entry;
	compressor.unpacked_checksum = cluster->checksum;
	job->read_error = cold_store_read(cluster->entry, job->access, &packed);
	if (job->read_error)
		return;
	memcpy(index, packed.start, compressor_index_size());
	packed.size = compressor_index_size();
	job->is_damaged = codec_checksum(index, packed.size) != cluster->checksum;
	for (size_t i = 0; !job->is_damaged && i < compressor_chunk_count(); i++) {
		const struct span pages =
			compressor_chunk_in(COMPRESSOR_UNPACKED, i, cluster->stored);

		packed = (struct span){ span_end(packed), index[i].size };
		if (!pageset_without(compressor_chunk(i) & job->pages, compressor.unpacked_pages))
			continue;
		job->is_damaged = !codec_decompress(&compressor.codec, pages, packed) ||
				  compressor_checksum(pages) != index[i].checksum;
		compressor.unpacked_pages |= compressor_chunk(i);
	}
}

char *compressor_unpack(const struct cluster *cluster, pageset pages, enum cold_store_access access)
{
	struct unpack_job job = { cluster, pages, .access = access };

	ASSERT(pages && !pageset_without(pages, cluster->stored));
	if (!compressor_has_unpacked(cluster, pages))
		conceal_call(compressor.stack, compressor_do_unpack, &job);
	/* Errors are reported only now, with nothing of the pages in the registers. */
	if (job.read_error)
		proxy_abort("cannot read cold pages back from FALLOW_COLD_DIR: ",
			    message_error(job.read_error));
	if (job.is_damaged)
		proxy_abort(
			"cold pages were damaged while they were stored: their checksum is wrong",
			NULL);
	return compressor_buffer(COMPRESSOR_UNPACKED, 0).start;
}

/*
 * Packs together in a buffer the cluster's @compressed pages, and the @others from @source. It copies them, since the
 * kernel may take a page that had MADV_FREE at any time.
 */
static struct span compressor_gather(enum compressor_buffer which, const struct cluster *cluster,
				     pageset compressed, pageset others, struct packed_pages source)
{
	const pageset all = compressed | others;
	const struct span pages = compressor_buffer(which, pageset_size(all));
	const char *const unpacked = compressor_buffer(COMPRESSOR_UNPACKED, 0).start;

	ASSERT(!compressed || compressor_has_unpacked(cluster, compressed));
	for_each_run(run, others)
		memcpy(pages.start + pageset_offset(run, all),
		       source.start + pageset_offset(run, source.pages), pageset_size(run));
	for_each_run(run, compressed)
		memcpy(pages.start + pageset_offset(run, all),
		       unpacked + pageset_offset(run, cluster->stored), pageset_size(run));
	return pages;
}

/* Stores @packed as @cluster's entry, in place of any that it has. False if there is no memory. */
static bool compressor_store(struct cluster *cluster, struct span packed, bool is_private)
{
	struct cold_store_entry entry;

	if (!cold_store_add(packed, is_private, &entry))
		return false;
	/* The new entry lies where the unpacked one did, which has gone. */
	if (compressor_is_current(entry))
		compressor.unpacked.size = 0;
	if (cluster->stored)
		cold_store_remove(cluster->entry);
	cluster->entry = entry;
	return true;
}

/* Makes an entry in @room of the gathered @pages. Returns its size, or 0 if it does not fit. */
static size_t compressor_pack(struct span room, pageset pages)
{
	struct frame index[CLUSTER_PAGES] = { 0 };
	char *end = room.start + compressor_index_size();

	for (size_t i = 0; i < compressor_chunk_count(); i++) {
		const struct span chunk = compressor_chunk_in(COMPRESSOR_GATHERED, i, pages);

		if (!chunk.size)
			continue;
		index[i] = (struct frame){ (uint32_t)codec_compress(
						   &compressor.codec,
						   span_between(end, span_end(room)), chunk),
					   compressor_checksum(chunk) };
		if (!index[i].size)
			return 0;
		end += index[i].size;
	}
	memcpy(room.start, index, compressor_index_size());
	return (size_t)(end - room.start);
}

static void compressor_do_compress(void *data)
{
	struct compress_job *job = data;
	struct cluster *cluster = job->cluster;
	const pageset all = cluster->compressed | job->added;
	const size_t size = compressor_gather(COMPRESSOR_GATHERED, cluster, cluster->compressed,
					      job->added, job->source)
				    .size;
	struct span packed = compressor_buffer(
		COMPRESSOR_PACKED, job->must_shrink ? size - size / SAVED_SHARE : 2 * size);

	packed.size = compressor_pack(packed, all);
	if (!packed.size)
		job->result = -E2BIG;
	else if (!compressor_store(cluster, packed, pageset_without(all, cluster->advised)))
		job->result = -ENOMEM;
	else
		cluster->checksum = codec_checksum(packed.start, compressor_index_size());
}

static int compressor_add(struct compress_job job)
{
	struct cluster *cluster = job.cluster;

	if (cluster->compressed)
		compressor_unpack(cluster, cluster->compressed, COLD_STORE_RANDOM);
	conceal_call(compressor.stack, compressor_do_compress, &job);
	if (job.result)
		return job.result;
	counter_add(COUNTER_COLD_BYTES, pageset_size(job.added));
	cluster->stored = cluster->compressed |= job.added;
	cluster_set_borrowed(cluster, 0);
	return 0;
}

int compressor_compress(struct cluster *cluster, const char *quarantine)
{
	const int result = compressor_add((struct compress_job){ cluster,
								 cluster->quarantined,
								 { quarantine, cluster->taken },
								 .must_shrink = true });

	ASSERT(cluster->quarantined && !cluster->may_be_held);
	if (result)
		return result;
	counter_add(COUNTER_COLD_EVICTED_BYTES, pageset_size(cluster->quarantined));
	cluster->quarantined = 0;
	return 0;
}

/* Leaves in the job's pages those that are as the entry has them. */
static void compressor_do_compare(void *data)
{
	struct copy_job *job = data;
	const struct cluster *cluster = job->cluster;
	const char *const unpacked = compressor_buffer(COMPRESSOR_UNPACKED, 0).start;

	for (pageset rest = job->pages, page; (page = pageset_first(rest)); rest ^= page) {
		if (memcmp(job->quarantine + pageset_offset(page, cluster->taken),
			   unpacked + pageset_offset(page, cluster->stored), geometry_page()) != 0)
			job->pages ^= page;
	}
}

void compressor_drop_unchanged(struct cluster *cluster, const char *quarantine)
{
	struct copy_job job = { cluster, cluster->quarantined & cluster->borrowed, quarantine };

	ASSERT(!cluster->may_be_held);
	if (!job.pages)
		return;
	compressor_unpack(cluster, job.pages, COLD_STORE_IN_ORDER);
	conceal_call(compressor.stack, compressor_do_compare, &job);
	counter_add(COUNTER_COLD_BYTES, pageset_size(job.pages));
	counter_add(COUNTER_COLD_EVICTED_BYTES, pageset_size(job.pages));
	cluster->compressed |= job.pages;
	cluster_set_borrowed(cluster, pageset_without(cluster->borrowed, cluster->quarantined));
	cluster->quarantined = pageset_without(cluster->quarantined, job.pages);
}

static void compressor_do_copy(void *data)
{
	const struct copy_job *job = data;
	const struct cluster *cluster = job->cluster;

	compressor_gather(COMPRESSOR_COPIED, cluster, cluster->compressed & job->pages,
			  cluster->quarantined & job->pages,
			  (struct packed_pages){ job->quarantine, cluster->taken });
}

void compressor_copy(struct cluster *to, pageset pages, const struct cluster *from, pageset away,
		     const char *quarantine)
{
	const struct packed_pages copied = { compressor_buffer(COMPRESSOR_COPIED, 0).start, pages };

	ASSERT(pageset_size(pages) == pageset_size(away) && !(cluster_away(to) & pages));
	if (from->compressed & away)
		compressor_unpack(from, from->compressed & away, COLD_STORE_IN_ORDER);
	conceal_call(compressor.stack, compressor_do_copy,
		     &(struct copy_job){ from, away, quarantine });
	if (compressor_add((struct compress_job){ to, pages, copied, .must_shrink = false }))
		proxy_abort("no memory to follow an mremap() of cold pages", NULL);
}

static void compressor_do_compact(void *data)
{
	struct cluster *cluster = data;
	const struct span copy = compressor_buffer(COMPRESSOR_PACKED, cluster->entry.size);
	struct span packed;

	if (cold_store_read(cluster->entry, COLD_STORE_IN_ORDER, &packed))
		return;
	memcpy(copy.start, packed.start, packed.size);
	compressor_store(cluster, copy, cold_store_is_private(cluster->entry));
}

void compressor_compact(struct cluster *cluster)
{
	if (cluster->stored && cold_store_is_fragmented(cluster->entry))
		conceal_call(compressor.stack, compressor_do_compact, cluster);
}

/* The store reuses places, so the unpacked pages must not pass for those of a later entry. */
void compressor_check(void)
{
	for_each_cold_range(range) {
		for_each_cluster_of(cluster, range) {
			if (cluster->stored && compressor_is_current(cluster->entry))
				REQUIRE(compressor.unpacked_checksum == cluster->checksum);
		}
	}
}
