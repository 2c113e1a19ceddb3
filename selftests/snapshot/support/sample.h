/* SPDX-License-Identifier: MIT */
/* The heap in the committed files, which has one of everything. Its classes must never change. */
#ifndef SELFTESTS_SNAPSHOT_SAMPLE_H
#define SELFTESTS_SNAPSHOT_SAMPLE_H

#include <fallow/fallow.h>

#define SAMPLE_CELLS 100
#define SAMPLE_ROW 9000 /* which goes on into a second chunk */
#define SAMPLE_TAG ((fallow_value)0xabcd << 48 | 2)
#define SAMPLE_SMALL(number) ((fallow_value)(number) << 1 | 1)
#define SAMPLE_CLEARED SAMPLE_SMALL(0xdead)

enum sample_class {
	SAMPLE_CELL,
	SAMPLE_ROW_CLASS,
	SAMPLE_META,
	SAMPLE_CLASSES
};

struct sample_cell {
	struct fallow_object object;
	fallow_value next; /* tagged with SAMPLE_TAG */
	fallow_value weak;
	fallow_value key;
	fallow_value value;
	uintptr_t native;
	uint64_t hash;
};

struct sample_row {
	struct fallow_array array;
	fallow_value slots[];
};

struct sample {
	struct fallow_heap *heap;
	struct fallow_thread *thread;
	struct fallow_class *classes[SAMPLE_CLASSES];
	struct fallow_snapshot_native natives[2];
	struct fallow_snapshot_options options;
};

/* The id of its first class, or 0 for none. */
extern size_t sample_first_id;

/* An empty heap, and the options that open the sample in it. */
void sample_begin(struct sample *sample);
void sample_end(struct sample *sample);

/* Builds it and saves it. Returns as fallow_snapshot_save() does. */
int sample_save(struct sample *sample, const char *path, struct fallow_error *error);

/* Returns what is wrong with a restored one, or "". */
const char *sample_fault(const struct sample *sample, const struct fallow_snapshot *snapshot);

#endif
