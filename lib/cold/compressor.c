/* SPDX-License-Identifier: MIT */
/*
 * The codec and its buffers. The checksum is of the uncompressed pages, so it covers the whole way
 * back. Only the compressor_do_*() functions read pages or entries, and they run on a concealed
 * stack.
 */
#include "cold/compressor.h"

#include <errno.h>
#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/message.h"
#include "cold/conceal.h"
#include "store/codec.h"

/* Pages are left alone unless this share of them is saved. */
#define SAVED_SHARE 8

enum compressor_buffer {
	COMPRESSOR_GATHERED,
	COMPRESSOR_PACKED,
	COMPRESSOR_UNPACKED,
	COMPRESSOR_BUFFER_COUNT,
};

static struct {
	struct codec codec;
	struct span buffers;
	struct span stack;
	/* The entry whose pages are still in COMPRESSOR_UNPACKED, unless its size is 0. */
	struct cold_store_entry unpacked;
} compressor;

struct unpack_job {
	const struct cluster *cluster;
	enum cold_store_access access;
	int read_error;
	bool is_damaged;
};

struct compress_job {
	struct cluster *cluster;
	const char *quarantine;
	int result;
};

static struct span compressor_buffer(enum compressor_buffer which, size_t size)
{
	return (struct span){ compressor.buffers.start + which * cluster_size(), size };
}

/* A library's first call may bind a symbol, and so read what the loader has from malloc. */
static bool compressor_warm_up(void)
{
	const struct span pages = compressor_buffer(COMPRESSOR_GATHERED, cluster_size());
	const struct span back = compressor_buffer(COMPRESSOR_UNPACKED, cluster_size());
	struct span packed = compressor_buffer(COMPRESSOR_PACKED, cluster_size());

	for (size_t i = 0; i < pages.size; i++)
		pages.start[i] = (char)(i * i >> 9 & 0x1f);
	packed.size = codec_compress(&compressor.codec, packed, pages);
	return codec_decompress(&compressor.codec, back, packed) &&
	       codec_checksum(back.start, back.size) == codec_checksum(pages.start, pages.size);
}

int compressor_open(void)
{
	int result = conceal_grow(&compressor.buffers, COMPRESSOR_BUFFER_COUNT * cluster_size());

	if (!result)
		result = conceal_make_stack(&compressor.stack);
	if (!result)
		result = codec_open(&compressor.codec, NULL);
	if (!result)
		result = conceal_mapping(compressor.codec.workspace);
	if (result)
		return result;
	return compressor_warm_up() ? 0 : -ELIBBAD;
}

void compressor_close(void)
{
	codec_close(&compressor.codec);
	dispose(compressor.buffers);
	dispose(compressor.stack);
	compressor_reset_in_child();
}

void compressor_reset_in_child(void)
{
	compressor = (typeof(compressor)){ 0 };
}

static bool compressor_has_unpacked(struct cold_store_entry entry)
{
	return memcmp(&compressor.unpacked, &entry, sizeof(entry)) == 0;
}

static void compressor_do_unpack(void *data)
{
	struct unpack_job *job = data;
	const struct cluster *cluster = job->cluster;
	const struct span pages =
		compressor_buffer(COMPRESSOR_UNPACKED, pageset_size(cluster->stored));
	struct span packed;

	job->read_error = cold_store_read(cluster->entry, job->access, &packed);
	if (job->read_error)
		return;
	job->is_damaged = !codec_decompress(&compressor.codec, pages, packed) ||
			  codec_checksum(pages.start, pages.size) != cluster->checksum;
	compressor.unpacked = cluster->entry;
}

char *compressor_unpack(const struct cluster *cluster, enum cold_store_access access)
{
	struct unpack_job job = { .cluster = cluster, .access = access };

	ASSERT(cluster->stored);
	if (!compressor_has_unpacked(cluster->entry))
		conceal_call(compressor.stack, compressor_do_unpack, &job);
	/* Errors are reported only now, with nothing of the pages in the registers. */
	if (job.read_error)
		message_abort_plainly("cannot read cold pages back from FALLOW_COLD_DIR: ",
				      message_error(job.read_error), NULL);
	if (job.is_damaged)
		message_abort_plainly(
			"cold pages were damaged while they were stored: their checksum is wrong",
			NULL);
	return compressor_buffer(COMPRESSOR_UNPACKED, 0).start;
}

/*
 * Packs together the cluster's pages that are away. It copies them, since the kernel may take a
 * page that had MADV_FREE at any time.
 */
static struct span compressor_gather(const struct cluster *cluster, const char *quarantine)
{
	const pageset away = cluster_away(cluster);
	const struct span pages = compressor_buffer(COMPRESSOR_GATHERED, pageset_size(away));
	const char *const unpacked = compressor_buffer(COMPRESSOR_UNPACKED, 0).start;

	ASSERT(!cluster->compressed || compressor_has_unpacked(cluster->entry));
	for_each_run(run, cluster->quarantined)
		memcpy(pages.start + pageset_offset(run, away),
		       quarantine + pageset_offset(run, cluster->taken), pageset_size(run));
	for_each_run(run, cluster->compressed)
		memcpy(pages.start + pageset_offset(run, away),
		       unpacked + pageset_offset(run, cluster->stored), pageset_size(run));
	return pages;
}

/* Stores @packed as @cluster's entry, in place of any that it has. False if there is no memory. */
static bool compressor_store(struct cluster *cluster, struct span packed)
{
	struct cold_store_entry entry;

	if (!cold_store_add(packed, &entry))
		return false;
	/* The new entry lies where the unpacked one did, which has gone. */
	if (compressor_has_unpacked(entry))
		compressor.unpacked.size = 0;
	if (cluster->stored)
		cold_store_remove(cluster->entry);
	cluster->entry = entry;
	return true;
}

static void compressor_do_compress(void *data)
{
	struct compress_job *job = data;
	const struct span pages = compressor_gather(job->cluster, job->quarantine);
	const uint64_t checksum = codec_checksum(pages.start, pages.size);
	struct span packed =
		compressor_buffer(COMPRESSOR_PACKED, pages.size - pages.size / SAVED_SHARE);

	packed.size = codec_compress(&compressor.codec, packed, pages);
	if (!packed.size)
		job->result = -E2BIG;
	else if (!compressor_store(job->cluster, packed))
		job->result = -ENOMEM;
	else
		job->cluster->checksum = checksum;
}

int compressor_compress(struct cluster *cluster, const char *quarantine)
{
	struct compress_job job = { .cluster = cluster, .quarantine = quarantine };

	ASSERT(cluster->quarantined && !cluster->may_be_held);
	if (cluster->compressed)
		compressor_unpack(cluster, COLD_STORE_RANDOM);
	conceal_call(compressor.stack, compressor_do_compress, &job);
	if (job.result)
		return job.result;
	counter_add(COUNTER_COLD_BYTES, pageset_size(cluster->quarantined));
	counter_add(COUNTER_COLD_EVICTED_BYTES, pageset_size(cluster->quarantined));
	cluster->stored = cluster->compressed = cluster_away(cluster);
	cluster->quarantined = 0;
	return 0;
}

static void compressor_do_compact(void *data)
{
	struct cluster *cluster = data;
	const struct span copy = compressor_buffer(COMPRESSOR_PACKED, cluster->entry.size);
	struct span packed;

	if (cold_store_read(cluster->entry, COLD_STORE_IN_ORDER, &packed))
		return;
	memcpy(copy.start, packed.start, packed.size);
	compressor_store(cluster, copy);
}

void compressor_compact(struct cluster *cluster)
{
	if (cluster->stored && cold_store_is_fragmented(cluster->entry))
		conceal_call(compressor.stack, compressor_do_compact, cluster);
}

static void compressor_do_check(void *is_stale)
{
	const char *const pages = compressor_buffer(COMPRESSOR_UNPACKED, 0).start;

	for_each_cold_range(range) {
		for_each_cluster_of(cluster, range) {
			if (cluster->stored && compressor_has_unpacked(cluster->entry))
				*(bool *)is_stale |=
					codec_checksum(pages, pageset_size(cluster->stored)) !=
					cluster->checksum;
		}
	}
}

/* The store reuses places, so the unpacked pages must not pass for those of a later entry. */
void compressor_check(void)
{
	bool is_stale = false;

	conceal_call(compressor.stack, compressor_do_check, &is_stale);
	REQUIRE(!is_stale);
}
