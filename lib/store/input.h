/* SPDX-License-Identifier: MIT */
/* Reads parts of a file, and reads ahead when told what comes next. It never allocates. */
#ifndef FALLOW_STORE_INPUT_H
#define FALLOW_STORE_INPUT_H

#include "store/ring.h"

#define INPUT_PART_MAX (128 * KIB)

/* For one thread. @windows is a ring of @count consecutive ranges of the file, from @first on. */
struct input {
	struct ring ring;
	struct span mapping;
	struct transfer windows[RING_DEPTH];
	size_t first;
	size_t count;
};

/* A forked child inherits none of its memory, and may open it again. */
int input_open(struct input *input, int file, bool reads_ahead);
void input_close(struct input *input);

/*
 * Reads @part's size in bytes at @offset, and points @part at them until the next call. The bytes
 * from there to @horizon will be wanted next. Returns as ring_finish() does.
 */
int input_read(struct input *input, uint64_t offset, uint64_t horizon, struct span *part);

#endif
