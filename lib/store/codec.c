/* SPDX-License-Identifier: MIT */
/* Loads zstd and xxHash, and calls them. */
#include "store/codec.h"

#include <errno.h>
#include <xxhash.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/library.h"

/* The fastest of the ordinary levels, which on heaps is also nearly the smallest. */
#define LEVEL 1

static struct {
	typeof(ZSTD_createCCtx) *ZSTD_createCCtx;
	typeof(ZSTD_freeCCtx) *ZSTD_freeCCtx;
	typeof(ZSTD_compressCCtx) *ZSTD_compressCCtx;
	typeof(ZSTD_createDCtx) *ZSTD_createDCtx;
	typeof(ZSTD_freeDCtx) *ZSTD_freeDCtx;
	typeof(ZSTD_decompressDCtx) *ZSTD_decompressDCtx;
	typeof(ZSTD_getErrorCode) *ZSTD_getErrorCode;
	typeof(XXH3_64bits) *XXH3_64bits;
} calls;

static int codec_load(struct fallow_error *error)
{
	static const struct library_import zstd[] = {
		LIBRARY_IMPORT(calls, ZSTD_createCCtx),
		LIBRARY_IMPORT(calls, ZSTD_freeCCtx),
		LIBRARY_IMPORT(calls, ZSTD_compressCCtx),
		LIBRARY_IMPORT(calls, ZSTD_createDCtx),
		LIBRARY_IMPORT(calls, ZSTD_freeDCtx),
		LIBRARY_IMPORT(calls, ZSTD_decompressDCtx),
		LIBRARY_IMPORT(calls, ZSTD_getErrorCode),
	};
	static const struct library_import xxhash[] = { LIBRARY_IMPORT(calls, XXH3_64bits) };
	const int result = library_open("libzstd.so.1", zstd, ARRAY_SIZE(zstd), error);

	return result ? result : library_open("libxxhash.so.0", xxhash, ARRAY_SIZE(xxhash), error);
}

int codec_open(struct codec *codec, struct fallow_error *error)
{
	const int result = codec_load(error);

	*codec = (struct codec){ 0 };
	if (result)
		return result;
	codec->decompressor = calls.ZSTD_createDCtx();
	return codec->decompressor ? 0 : error_set(error, -ENOMEM, "no memory for zstd");
}

void codec_close(struct codec *codec)
{
	if (codec->compressor)
		calls.ZSTD_freeCCtx(codec->compressor);
	if (codec->decompressor)
		calls.ZSTD_freeDCtx(codec->decompressor);
	*codec = (struct codec){ 0 };
}

uint64_t codec_checksum(const void *bytes, size_t size)
{
	return calls.XXH3_64bits(bytes, size);
}

long codec_compress(struct codec *codec, struct span to, struct span from)
{
	size_t size;

	if (!codec->compressor && !(codec->compressor = calls.ZSTD_createCCtx()))
		return -ENOMEM;
	size = calls.ZSTD_compressCCtx(codec->compressor, to.start, to.size, from.start, from.size,
				       LEVEL);
	if (size <= to.size)
		return (long)size;
	return calls.ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? 0 : -ENOMEM;
}

bool codec_decompress(struct codec *codec, struct span to, struct span from)
{
	return calls.ZSTD_decompressDCtx(codec->decompressor, to.start, to.size, from.start,
					 from.size) == to.size;
}
