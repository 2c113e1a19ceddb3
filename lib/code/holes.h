/* SPDX-License-Identifier: MIT */
/* The free parts of a code space, merged and binned by size. Everything here needs the space's lock. */
#ifndef FALLOW_CODE_HOLES_H
#define FALLOW_CODE_HOLES_H

#include "code/blob.h"

#define HOLE_BINS 64

/* In mprotect mode, whole pages are cheaper to fill than gaps. */
enum hole_kind {
	HOLE_GAP,   /* has no whole page, and is measured in granules */
	HOLE_PAGES, /* is measured in its whole pages */
	HOLE_KINDS,
};

struct holes {
	struct blobs *blobs;
	uint64_t occupied[HOLE_KINDS];
	struct list bins[HOLE_KINDS][HOLE_BINS];
};

/* Makes one hole of all that @blobs cover. blobs_stock() must have succeeded. */
void holes_init(struct holes *holes, struct blobs *blobs);

/* A hole with room for @size bytes (in whole pages, for HOLE_PAGES), or NULL. */
struct blob *holes_find(const struct holes *holes, enum hole_kind kind, size_t size);

/* Cuts a blob from @part of @hole. blobs_stock() must have succeeded. */
struct blob *holes_take(struct holes *holes, struct blob *hole, struct span part,
			enum blob_state state);

/* Turns a blob that is on no list into a hole. Returns the hole after merging with its neighbours. */
struct span holes_add(struct holes *holes, struct blob *blob);

#endif
