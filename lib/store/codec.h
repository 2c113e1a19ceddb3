/* SPDX-License-Identifier: MIT */
/* Compression and checksums, by zstd and xxHash. */
#ifndef FALLOW_STORE_CODEC_H
#define FALLOW_STORE_CODEC_H

#include <fallow/error.h>

#include "base/data/span.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

/* For one thread at a time. */
struct codec {
	struct span workspace; /* not from malloc, whose memory may be cold */
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
};

/* Enters the loader. Call it before anything else here but a checksum. The rest never allocate. */
int codec_load(struct fallow_error *error);

int codec_open(struct codec *codec, struct fallow_error *error);
void codec_close(struct codec *codec);

/* For a codec whose workspace has been wiped. */
void codec_reset(struct codec *codec);

uint64_t codec_checksum(const void *bytes, size_t size);

/* Returns how much of @to it has used, or 0 if that is too small. */
size_t codec_compress(struct codec *codec, struct span to, struct span from);

/* Returns whether @from has filled @to exactly. */
bool codec_decompress(struct codec *codec, struct span to, struct span from);

#endif
