/* SPDX-License-Identifier: MIT */
/* The codec and its buffers. The checksum is of the pages, so it vouches for the whole way back. */
#include "cold/freezer.h"

#include <string.h>

#include "base/counters.h"
#include "base/dispose.h"
#include "base/message.h"
#include "base/sys.h"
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
	/* Of what was last unpacked. */
	struct deposit deposit;
	uint64_t checksum;
} freezer;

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
	int result = sys_grow(&freezer.buffers, FREEZER_BUFFER_COUNT * chunk_size());

	if (!result)
		result = codec_open(&freezer.codec, NULL);
	if (result)
		return result;
	sys_advise(freezer.codec.workspace, MADV_DONTFORK);
	return freezer_rehearse() ? 0 : -ELIBBAD;
}

void freezer_close(void)
{
	codec_close(&freezer.codec);
	dispose(freezer.buffers);
	freezer_reset_in_child();
}

void freezer_reset_in_child(void)
{
	freezer = (typeof(freezer)){ 0 };
}

char *freezer_unpack(const struct chunk *chunk, enum vault_access access)
{
	const struct span pages = freezer_buffer(FREEZER_UNPACKED, pageset_size(chunk->stored));
	struct span packed;
	int result;

	if (freezer.checksum == chunk->checksum &&
	    memcmp(&freezer.deposit, &chunk->deposit, sizeof(freezer.deposit)) == 0)
		return pages.start;
	result = vault_read(chunk->deposit, access, &packed);
	if (result)
		message_abort_plainly("cannot read cold pages back from FALLOW_COLD_DIR: ",
				      message_error(result), NULL);
	if (!codec_decompress(&freezer.codec, pages, packed) ||
	    codec_checksum(pages.start, pages.size) != chunk->checksum)
		message_abort_plainly(
			"cold pages were damaged while they were stored: their checksum is wrong",
			NULL);
	freezer.deposit = chunk->deposit;
	freezer.checksum = chunk->checksum;
	return pages.start;
}

/* All of the chunk's pages that are away. It is a copy, as the kernel may take one that had MADV_FREE. */
static struct span freezer_gather(const struct chunk *chunk, char *shadow)
{
	const pageset away = chunk_away(chunk);
	const struct span pages = freezer_buffer(FREEZER_GATHERED, pageset_size(away));

	for_each_run(run, chunk->waiting)
		memcpy(pages.start + pageset_offset(run, away),
		       shadow + pageset_offset(run, chunk->taken), pageset_size(run));
	for_each_run(run, chunk->frozen)
		memcpy(pages.start + pageset_offset(run, away),
		       freezer_unpack(chunk, VAULT_STRAY) + pageset_offset(run, chunk->stored),
		       pageset_size(run));
	return pages;
}

int freezer_freeze(struct chunk *chunk, char *shadow)
{
	const struct span pages = freezer_gather(chunk, shadow);
	const uint64_t checksum = codec_checksum(pages.start, pages.size);
	struct span packed = freezer_buffer(FREEZER_PACKED, pages.size - pages.size / SAVED_SHARE);
	struct deposit deposit;

	DEEP_REQUIRE(!chunk->may_be_held);
	packed.size = codec_compress(&freezer.codec, packed, pages);
	if (!packed.size)
		return -E2BIG;
	if (!vault_add(packed, &deposit))
		return -ENOMEM;
	if (chunk->stored)
		vault_remove(chunk->deposit);
	counter_add(COUNTER_COLD_BYTES, pageset_size(chunk->waiting));
	counter_add(COUNTER_COLD_EVICTED_BYTES, pageset_size(chunk->waiting));
	chunk->stored = chunk->frozen = chunk_away(chunk);
	chunk->waiting = 0;
	chunk->deposit = deposit;
	chunk->checksum = checksum;
	return 0;
}

void freezer_tidy(struct chunk *chunk)
{
	const struct span copy = freezer_buffer(FREEZER_PACKED, chunk->deposit.size);
	struct deposit deposit;
	struct span packed;

	if (!chunk->stored || !vault_is_stranded(chunk->deposit) ||
	    vault_read(chunk->deposit, VAULT_IN_ORDER, &packed))
		return;
	memcpy(copy.start, packed.start, packed.size);
	if (!vault_add(copy, &deposit))
		return;
	vault_remove(chunk->deposit);
	chunk->deposit = deposit;
}
