/* SPDX-License-Identifier: MIT */
/* Reads, checks and relocates chunks. Nothing here allocates, so a thread that answers faults can call it. */
#ifndef FALLOW_SNAPSHOT_DECODE_H
#define FALLOW_SNAPSHOT_DECODE_H

#include "snapshot/catalog.h"
#include "store/input.h"

/* What a file's indexes and distances come to in this process. */
struct bindings {
	uintptr_t base;
	uintptr_t *headers;
	uintptr_t *natives; /* in the same allocation */
	uintptr_t *
		headers_by_id; /* for a file that was saved for an address, and is loaded elsewhere */
};

/* Each thread that decodes has its own. */
struct decoder {
	struct catalog *catalog;
	const struct bindings *bindings; /* NULL if chunks are only to be checked */
	struct input input;
	struct codec codec;
	struct span scratch; /* room for a payload, and for a chunk that goes nowhere */
};

int decoder_open(struct decoder *decoder, struct catalog *catalog, const struct bindings *bindings,
		 bool reads_ahead);
void decoder_close(struct decoder *decoder);

/* Puts a @chunk at @to. Those before @horizon will be wanted next. */
int decoder_read(struct decoder *decoder, size_t chunk, size_t horizon, char *to,
		 struct fallow_error *error);

/* A @word that is a reference, to the object at @address. */
static inline fallow_value decode_reference(uint64_t word, uintptr_t address)
{
	return (word & ~FORMAT_DISTANCE_MASK) | address;
}

#endif
