/* SPDX-License-Identifier: MIT */
/* Compression and checksums, by zstd and xxHash. */
#ifndef FALLOW_STORE_CODEC_H
#define FALLOW_STORE_CODEC_H

#include <fallow/error.h>

#include "base/span.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

/* One thread's. */
struct codec {
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
};

/* Enters the loader and allocates. Until one has been opened, nothing else here may be called. */
int codec_open(struct codec *codec, struct fallow_error *error);
void codec_close(struct codec *codec);

uint64_t codec_checksum(const void *bytes, size_t size);

/* Returns how much of @to it has used, 0 if that is too small, or -ENOMEM. It may allocate. */
long codec_compress(struct codec *codec, struct span to, struct span from);

/* Whether @from gives exactly @to's size. It does not allocate. */
bool codec_decompress(struct codec *codec, struct span to, struct span from);

#endif
