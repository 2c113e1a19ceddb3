/* SPDX-License-Identifier: MIT */
/* Builds and checks the sample. It does without the harness, since the fuzzer uses it too. */
#include "selftests/snapshot/support/sample.h"

#include <stdlib.h>

#define CHECK(condition)                   \
	do {                               \
		if (!(condition))          \
			return #condition; \
	} while (0)

static const char even, odd;

size_t sample_first_id;

void sample_begin(struct sample *sample)
{
	const struct fallow_heap_options heap = { .size = sizeof(heap),
						  .tag_mask = 1,
						  .cleared = SAMPLE_CLEARED };
	struct fallow_class_options classes[] = {
		{ .name = "cell",
		  .fixed_size = sizeof(struct sample_cell),
		  .fixed = { FALLOW_SLOT(struct sample_cell, next),
			     FALLOW_SLOT(struct sample_cell, weak),
			     FALLOW_SLOT(struct sample_cell, key),
			     FALLOW_SLOT(struct sample_cell, native) } },
		{ .name = "row",
		  .fixed_size = sizeof(struct sample_row),
		  .element_size = sizeof(fallow_value),
		  .element.strong = 1 },
		{ .name = "meta", .fixed_size = sizeof(struct fallow_object) },
	};

	*sample = (struct sample){
		.heap = fallow_heap_create(&heap, NULL),
		.natives = { { "even", (uintptr_t)&even }, { "odd", (uintptr_t)&odd } },
		.options = { .size = sizeof(sample->options),
			     .natives = sample->natives,
			     .native_count = 2,
			     .classes = sample->classes,
			     .class_count = SAMPLE_CLASSES },
	};
	if (!sample->heap || !(sample->thread = fallow_attach(sample->heap, NULL)))
		abort();
	for (size_t i = 0; i < SAMPLE_CLASSES; i++) {
		classes[i].size = sizeof(classes[i]);
		classes[i].id = sample_first_id ? sample_first_id + i : 0;
		if (!(sample->classes[i] = fallow_class_create(&classes[i], NULL)))
			abort();
	}
}

void sample_end(struct sample *sample)
{
	for (size_t i = 0; i < SAMPLE_CLASSES; i++) {
		if (sample->classes[i]->object)
			sample->classes[i] = NULL;
	}
	fallow_detach(sample->thread);
	fallow_heap_destroy(sample->heap);
	for (size_t i = 0; i < SAMPLE_CLASSES; i++)
		fallow_class_destroy(sample->classes[i]);
}

static void *sample_new(const struct sample *sample, enum sample_class class, size_t length)
{
	void *object = fallow_allocate_in(sample->thread, sample->classes[class], length,
					  FALLOW_SPACE_NON_MOVABLE, FALLOW_ALLOCATE_TRY);

	if (!object)
		abort();
	return object;
}

/* Odd cells refer weakly, and by their keys, to something that is not saved. */
static struct sample_cell *sample_cell(const struct sample *sample, size_t number,
				       struct sample_cell *next)
{
	struct sample_cell *cell = sample_new(sample, SAMPLE_CELL, 0);

	cell->next = next ? (fallow_value)next | SAMPLE_TAG : 0;
	cell->weak = cell->key =
		(fallow_value)(number % 2 ? sample_new(sample, SAMPLE_CELL, 0) : cell);
	cell->value = (fallow_value)sample_new(sample, SAMPLE_ROW_CLASS, number);
	cell->native = number % 3 ? sample->natives[number % 2].address : 0;
	cell->hash = number % 4 ? 0 : fallow_object_hash(cell);
	*fallow_object_bits(cell) = (unsigned char)number;
	return cell;
}

int sample_save(struct sample *sample, const char *path, struct fallow_error *error)
{
	struct sample_row *row = sample_new(sample, SAMPLE_ROW_CLASS, SAMPLE_ROW);
	struct fallow_thread *thread = sample->thread;
	void *meta = sample_new(sample, SAMPLE_META, 0);
	struct sample_cell *list = NULL;

	if (fallow_class_set_object(thread, sample->classes[SAMPLE_META], meta, error))
		return -error->code;
	for (size_t number = SAMPLE_CELLS; number--;)
		list = sample_cell(sample, number, list);
	for (size_t i = 0; i < SAMPLE_ROW; i++)
		row->slots[i] = i % 100 ? SAMPLE_SMALL(i % 7) : (fallow_value)list;
	row->slots[1] = (fallow_value)sample_new(sample, SAMPLE_META, 0);
	return fallow_snapshot_save(
		thread, path,
		(struct fallow_snapshot_root[]){
			{ "row", fallow_handle(thread, (fallow_value)row) },
			{ "list", fallow_handle(thread, (fallow_value)list | SAMPLE_TAG) },
			{ "answer", fallow_handle(thread, SAMPLE_SMALL(42)) } },
		3, &sample->options, error);
}

static const char *sample_list_fault(const struct sample *sample, fallow_value next)
{
	for (size_t number = 0; number < SAMPLE_CELLS; number++) {
		struct sample_cell *cell = (struct sample_cell *)(next ^ SAMPLE_TAG);

		CHECK((next & SAMPLE_TAG) == SAMPLE_TAG);
		CHECK(fallow_class_of(cell) == sample->classes[SAMPLE_CELL]);
		CHECK(*fallow_object_bits(cell) == number);
		CHECK(cell->weak == (number % 2 ? SAMPLE_CLEARED : (fallow_value)cell));
		CHECK(cell->key == cell->weak);
		CHECK(number % 2 ? cell->value == SAMPLE_CLEARED :
				   ((struct fallow_array *)cell->value)->length == number);
		CHECK(cell->native == (number % 3 ? sample->natives[number % 2].address : 0));
		CHECK(number % 4 || cell->hash == fallow_object_hash(cell));
		next = cell->next;
	}
	CHECK(!next);
	return "";
}

const char *sample_fault(const struct sample *sample, const struct fallow_snapshot *snapshot)
{
	const struct fallow_class *meta = sample->classes[SAMPLE_META];
	fallow_value answer, list, root;
	const struct sample_row *row;

	CHECK(!fallow_snapshot_find(snapshot, "answer", &answer) && answer == SAMPLE_SMALL(42));
	CHECK(!fallow_snapshot_find(snapshot, "list", &list));
	CHECK(!fallow_snapshot_find(snapshot, "row", &root));
	row = (const struct sample_row *)root;
	CHECK(row->array.length == SAMPLE_ROW);
	for (size_t i = 2; i < SAMPLE_ROW; i++)
		CHECK(row->slots[i] == (i % 100 ? SAMPLE_SMALL(i % 7) : list ^ SAMPLE_TAG));
	CHECK(fallow_class_of((void *)row->slots[1]) == meta);
	CHECK(meta->object && fallow_class_of(meta->object) == meta);
	return sample_list_fault(sample, list);
}
