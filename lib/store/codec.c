/* SPDX-License-Identifier: MIT */
/* Loads zstd, and calls that and xxHash. */
#include "store/codec.h"

#include <errno.h>
#define XXH_INLINE_ALL /* loading a library would take longer than opening a snapshot in place */
#include <xxhash.h>
#define ZSTD_STATIC_LINKING_ONLY /* for contexts in memory of our own */
#include <zstd.h>

#include "base/error.h"
#include "base/kernel/dispose.h"
#include "base/kernel/sys.h"
#include "base/loader/library.h"
#include "base/message.h"

/* The fastest of the ordinary levels, which on heaps is also nearly the smallest. */
#define LEVEL 1

static struct {
	typeof(ZSTD_initStaticCCtx) *ZSTD_initStaticCCtx;
	typeof(ZSTD_estimateCCtxSize) *ZSTD_estimateCCtxSize;
	typeof(ZSTD_compressCCtx) *ZSTD_compressCCtx;
	typeof(ZSTD_initStaticDCtx) *ZSTD_initStaticDCtx;
	typeof(ZSTD_estimateDCtxSize) *ZSTD_estimateDCtxSize;
	typeof(ZSTD_decompressDCtx) *ZSTD_decompressDCtx;
} calls;

int codec_load(struct fallow_error *error)
{
	return LIBRARY_OPEN("libzstd.so.1", error, LIBRARY_IMPORT(calls, ZSTD_initStaticCCtx),
			    LIBRARY_IMPORT(calls, ZSTD_estimateCCtxSize),
			    LIBRARY_IMPORT(calls, ZSTD_compressCCtx),
			    LIBRARY_IMPORT(calls, ZSTD_initStaticDCtx),
			    LIBRARY_IMPORT(calls, ZSTD_estimateDCtxSize),
			    LIBRARY_IMPORT(calls, ZSTD_decompressDCtx));
}

static size_t codec_decompressor_size(void)
{
	return align_up(calls.ZSTD_estimateDCtxSize(), CACHE_LINE);
}

void codec_reset(struct codec *codec)
{
	const size_t first = codec_decompressor_size();

	codec->decompressor = calls.ZSTD_initStaticDCtx(codec->workspace.start, first);
	codec->compressor = calls.ZSTD_initStaticCCtx(codec->workspace.start + first,
						      codec->workspace.size - first);
}

int codec_open(struct codec *codec, struct fallow_error *error)
{
	struct span workspace = { .size = codec_decompressor_size() +
					  calls.ZSTD_estimateCCtxSize(LEVEL) };

	*codec = (struct codec){ 0 };
	if (!sys_map(&workspace, SYS_PLACE_ANYWHERE)) {
		codec->workspace = workspace;
		codec_reset(codec);
	}
	if (codec->compressor && codec->decompressor)
		return 0;
	codec_close(codec);
	return error_set(error, -ENOMEM, "no memory for zstd");
}

void codec_close(struct codec *codec)
{
	dispose(codec->workspace);
	*codec = (struct codec){ 0 };
}

uint64_t codec_checksum(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

size_t codec_compress(struct codec *codec, struct span to, struct span from)
{
	const size_t size = calls.ZSTD_compressCCtx(codec->compressor, to.start, to.size,
						    from.start, from.size, LEVEL);

	ASSERT(codec->compressor);
	return size <= to.size ? size : 0;
}

bool codec_decompress(struct codec *codec, struct span to, struct span from)
{
	return calls.ZSTD_decompressDCtx(codec->decompressor, to.start, to.size, from.start,
					 from.size) == to.size;
}
