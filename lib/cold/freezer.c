/* SPDX-License-Identifier: MIT */
/*
 * The codec and its buffers. The checksum is of the pages, so it vouches for the whole way back. Only jobs
 * read pages or deposits, and they run on a hidden stack.
 */
#include "cold/freezer.h"

#include <errno.h>
#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/message.h"
#include "cold/secrecy.h"
#include "store/codec.h"

/* Pages are left alone unless this share of them is saved. */
#define SAVED_SHARE 8

enum freezer_buffer {
	FREEZER_GATHERED,
	FREEZER_PACKED,
	FREEZER_UNPACKED,
	FREEZER_BUFFER_COUNT,
};

static struct {
	struct codec codec;
	struct span buffers;
	struct span stack;
	struct deposit unpacked; /* which is still in that buffer, unless its size is 0 */
} freezer;

struct unpack_job {
	const struct chunk *chunk;
	enum vault_access access;
	int read_error;
	bool is_damaged;
};

struct freeze_job {
	struct chunk *chunk;
	const char *shadow;
	int result;
};

static struct span freezer_buffer(enum freezer_buffer which, size_t size)
{
	return (struct span){ freezer.buffers.start + which * chunk_size(), size };
}

/* A library's first call may bind a symbol, and so read what the loader has from malloc. */
static bool freezer_rehearse(void)
{
	const struct span pages = freezer_buffer(FREEZER_GATHERED, chunk_size());
	const struct span back = freezer_buffer(FREEZER_UNPACKED, chunk_size());
	struct span packed = freezer_buffer(FREEZER_PACKED, chunk_size());

	for (size_t i = 0; i < pages.size; i++)
		pages.start[i] = (char)(i * i >> 9 & 0x1f);
	packed.size = codec_compress(&freezer.codec, packed, pages);
	return codec_decompress(&freezer.codec, back, packed) &&
	       codec_checksum(back.start, back.size) == codec_checksum(pages.start, pages.size);
}

int freezer_open(void)
{
	int result = secrecy_grow(&freezer.buffers, FREEZER_BUFFER_COUNT * chunk_size());

	if (!result)
		result = secrecy_make_stack(&freezer.stack);
	if (!result)
		result = codec_open(&freezer.codec, NULL);
	if (!result)
		result = secrecy_hide(freezer.codec.workspace);
	if (result)
		return result;
	return freezer_rehearse() ? 0 : -ELIBBAD;
}

void freezer_close(void)
{
	codec_close(&freezer.codec);
	dispose(freezer.buffers);
	dispose(freezer.stack);
	freezer_reset_in_child();
}

void freezer_reset_in_child(void)
{
	freezer = (typeof(freezer)){ 0 };
}

static bool freezer_has_unpacked(struct deposit deposit)
{
	return memcmp(&freezer.unpacked, &deposit, sizeof(deposit)) == 0;
}

static void freezer_do_unpack(void *data)
{
	struct unpack_job *job = data;
	const struct chunk *chunk = job->chunk;
	const struct span pages = freezer_buffer(FREEZER_UNPACKED, pageset_size(chunk->stored));
	struct span packed;

	job->read_error = vault_read(chunk->deposit, job->access, &packed);
	if (job->read_error)
		return;
	job->is_damaged = !codec_decompress(&freezer.codec, pages, packed) ||
			  codec_checksum(pages.start, pages.size) != chunk->checksum;
	freezer.unpacked = chunk->deposit;
}

char *freezer_unpack(const struct chunk *chunk, enum vault_access access)
{
	struct unpack_job job = { .chunk = chunk, .access = access };

	if (!freezer_has_unpacked(chunk->deposit))
		secrecy_call(freezer.stack, freezer_do_unpack, &job);
	/* Only now, with nothing of the pages in the registers. */
	if (job.read_error)
		message_abort_plainly("cannot read cold pages back from FALLOW_COLD_DIR: ",
				      message_error(job.read_error), NULL);
	if (job.is_damaged)
		message_abort_plainly(
			"cold pages were damaged while they were stored: their checksum is wrong",
			NULL);
	return freezer_buffer(FREEZER_UNPACKED, 0).start;
}

/* All of the chunk's pages that are away. It is a copy, as the kernel may take one that had MADV_FREE. */
static struct span freezer_gather(const struct chunk *chunk, const char *shadow)
{
	const pageset away = chunk_away(chunk);
	const struct span pages = freezer_buffer(FREEZER_GATHERED, pageset_size(away));
	const char *const unpacked = freezer_buffer(FREEZER_UNPACKED, 0).start;

	ASSERT(!chunk->frozen || freezer_has_unpacked(chunk->deposit));
	for_each_run(run, chunk->waiting)
		memcpy(pages.start + pageset_offset(run, away),
		       shadow + pageset_offset(run, chunk->taken), pageset_size(run));
	for_each_run(run, chunk->frozen)
		memcpy(pages.start + pageset_offset(run, away),
		       unpacked + pageset_offset(run, chunk->stored), pageset_size(run));
	return pages;
}

/* Gives @chunk a deposit of @packed, in place of any that it has. False if there is no memory. */
static bool freezer_deposit(struct chunk *chunk, struct span packed)
{
	struct deposit deposit;

	if (!vault_add(packed, &deposit))
		return false;
	/* It has taken the place of one that has gone. */
	if (freezer_has_unpacked(deposit))
		freezer.unpacked.size = 0;
	if (chunk->stored)
		vault_remove(chunk->deposit);
	chunk->deposit = deposit;
	return true;
}

static void freezer_do_freeze(void *data)
{
	struct freeze_job *job = data;
	const struct span pages = freezer_gather(job->chunk, job->shadow);
	const uint64_t checksum = codec_checksum(pages.start, pages.size);
	struct span packed = freezer_buffer(FREEZER_PACKED, pages.size - pages.size / SAVED_SHARE);

	packed.size = codec_compress(&freezer.codec, packed, pages);
	if (!packed.size)
		job->result = -E2BIG;
	else if (!freezer_deposit(job->chunk, packed))
		job->result = -ENOMEM;
	else
		job->chunk->checksum = checksum;
}

int freezer_freeze(struct chunk *chunk, const char *shadow)
{
	struct freeze_job job = { .chunk = chunk, .shadow = shadow };

	ASSERT(!chunk->may_be_held);
	if (chunk->frozen)
		freezer_unpack(chunk, VAULT_STRAY);
	secrecy_call(freezer.stack, freezer_do_freeze, &job);
	if (job.result)
		return job.result;
	counter_add(COUNTER_COLD_BYTES, pageset_size(chunk->waiting));
	counter_add(COUNTER_COLD_EVICTED_BYTES, pageset_size(chunk->waiting));
	chunk->stored = chunk->frozen = chunk_away(chunk);
	chunk->waiting = 0;
	return 0;
}

static void freezer_do_tidy(void *data)
{
	struct chunk *chunk = data;
	const struct span copy = freezer_buffer(FREEZER_PACKED, chunk->deposit.size);
	struct span packed;

	if (vault_read(chunk->deposit, VAULT_IN_ORDER, &packed))
		return;
	memcpy(copy.start, packed.start, packed.size);
	freezer_deposit(chunk, copy);
}

void freezer_tidy(struct chunk *chunk)
{
	if (chunk->stored && vault_is_stranded(chunk->deposit))
		secrecy_call(freezer.stack, freezer_do_tidy, chunk);
}
