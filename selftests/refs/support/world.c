/* SPDX-License-Identifier: MIT */
/* The heap that the tests of references share. */
#include "selftests/refs/support/world.h"

struct fallow_heap *heap;
struct fallow_thread *thread;
struct fallow_class *cell_class, *strong_row, *weak_row, *ephemeron_row;

static struct fallow_class *world_class(struct fallow_class_options options)
{
	struct fallow_class *type;

	options.size = sizeof(options);
	type = fallow_class_create(&options, NULL);
	ASSERT_NE(NULL, type);
	return type;
}

static struct fallow_class *world_row(const char *name, size_t words, struct fallow_layout element)
{
	return world_class((struct fallow_class_options){
		.name = name,
		.fixed_size = sizeof(struct row),
		.element_size = words * sizeof(fallow_value),
		.element = element,
	});
}

void world_open(bool scan_stacks)
{
	const struct fallow_heap_options options = {
		.size = sizeof(options),
		.tag_mask = 1,
		.cleared = CLEARED,
		.scan_stacks = scan_stacks,
	};

	cell_class = world_class((struct fallow_class_options){
		.name = "cell",
		.fixed_size = sizeof(struct cell),
		.fixed = { FALLOW_SLOT(struct cell, strong), FALLOW_SLOT(struct cell, weak),
			   FALLOW_SLOT(struct cell, key), 0 },
	});
	strong_row = world_row("row", 1, (struct fallow_layout){ .strong = 1 });
	weak_row = world_row("weak row", 1, (struct fallow_layout){ .weak = 1 });
	ephemeron_row = world_row("table", 2, (struct fallow_layout){ .ephemerons = 1 });
	heap = fallow_heap_create(&options, NULL);
	ASSERT_NE(NULL, heap);
	thread = fallow_attach(heap, NULL);
	ASSERT_NE(NULL, thread);
}

void world_close(void)
{
	if (thread)
		fallow_verify(thread);
	fallow_detach(thread);
	fallow_heap_destroy(heap);
	thread = NULL;
	heap = NULL;
}

struct cell *cell_in(enum fallow_space space, size_t id)
{
	struct cell *cell = fallow_allocate_in(thread, cell_class, 0, space, FALLOW_ALLOCATE_TRY);

	ASSERT_NE(NULL, cell);
	cell->id = id;
	return cell;
}

struct cell *cell_new(size_t id)
{
	return cell_in(FALLOW_SPACE_YOUNG, id);
}

struct row *row_new(const struct fallow_class *type, size_t length)
{
	struct row *row =
		fallow_allocate_in(thread, type, length, FALLOW_SPACE_YOUNG, FALLOW_ALLOCATE_TRY);

	ASSERT_NE(NULL, row);
	return row;
}

struct fallow_ref refer(enum fallow_ref_kind kind, const void *object)
{
	struct fallow_ref ref = kind == FALLOW_REF_HANDLE ?
					fallow_handle(thread, (fallow_value)object) :
					fallow_ref_add(thread, kind, (fallow_value)object);

	ASSERT_NE(0, ref.word);
	return ref;
}

struct fallow_ref hold(const void *object)
{
	return refer(FALLOW_REF_GLOBAL, object);
}

struct fallow_ref watch(const void *object)
{
	return refer(FALLOW_REF_WEAK, object);
}

void *object_of(struct fallow_ref ref)
{
	ASSERT_FALSE(has_died(ref));
	return (void *)fallow_decode(thread, ref);
}

struct cell *cell_of(struct fallow_ref ref)
{
	return object_of(ref);
}

bool has_died(struct fallow_ref weak)
{
	return fallow_decode(thread, weak) == CLEARED;
}

size_t id_of(fallow_value value)
{
	const struct cell *cell = (const struct cell *)value;

	ASSERT_TRUE(value && !(value & 1));
	ASSERT_EQ(cell_class, fallow_class_of(cell));
	return cell->id;
}

size_t id_at(struct fallow_ref ref)
{
	return id_of(fallow_decode(thread, ref));
}

void collect(enum fallow_collection kind)
{
	ASSERT_EQ(0, fallow_collect(thread, kind));
	for (size_t i = 0; i < MANY; i++)
		cell_new(SIZE_MAX);
}

void churn(size_t cells)
{
	while (cells--)
		ASSERT_NE(NULL, fallow_allocate(thread, cell_class));
}

struct fallow_heap_stats world_stats(void)
{
	struct fallow_heap_stats stats = { .size = sizeof(stats) };

	ASSERT_EQ(0, fallow_heap_stats_read(thread, &stats));
	return stats;
}
