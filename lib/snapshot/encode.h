/* SPDX-License-Identifier: MIT */
/* Turns a plan's objects into the words of an image, and writes those to a file as chunks. */
#ifndef FALLOW_SNAPSHOT_ENCODE_H
#define FALLOW_SNAPSHOT_ENCODE_H

#include <fallow/snapshot.h>

#include "snapshot/format.h"
#include "snapshot/plan.h"
#include "store/output.h"

struct encoder {
	struct fallow_visitor visitor;
	struct plan *plan;
	const struct fallow_snapshot_native *natives;
	struct table given;	   /* from an address to its index in @natives */
	struct table used_indexes; /* from an address to its index in @used */
	struct vector used;	   /* of names, in the order in which they were met */
	bool has_constants;

	/* The object at hand, and where it is going. */
	const struct fallow_object *object;
	size_t offset;
	uint64_t *words;
	uint8_t *kinds; /* an enum format_word for each of them, and all plain at first */
	struct fallow_error fault;
};

/* Returns 0, or a negative errno that is described in the encoder's fault. */
int encoder_init(struct encoder *encoder, struct plan *plan,
		 const struct fallow_snapshot_options *options);
void encoder_free(struct encoder *encoder);

/* Returns @address's index in the file; -ENOENT if it has no name; or an errno that the fault describes. */
long encoder_use_native(struct encoder *encoder, uintptr_t address);

/* The encoder's words, kinds and offset must have been set. */
int encoder_put(struct encoder *encoder, struct fallow_object *object);

/* @value, which refers to @object, with @distance in place of the address. */
static inline uint64_t encode_reference(fallow_value value, const struct fallow_object *object,
					size_t distance)
{
	return (value ^ (uintptr_t)object) | (distance & FORMAT_DISTANCE_MASK);
}

#endif
