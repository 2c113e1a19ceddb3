/* SPDX-License-Identifier: MIT */
/* A small runtime with known objects in its heap: objects SCENE [FILE]. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fallow/fallow.h>

#include "selftests/code/support/emit.h"

#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noinline))

struct cell {
	struct fallow_object object;
	fallow_value next;
	fallow_value weak;
	size_t number;
};

struct row {
	struct fallow_array array;
	fallow_value slots[];
};

static struct fallow_error error;
static struct fallow_thread *thread;
static struct fallow_class *cell, *planted, *row;
static fallow_value roots[3];
static void *volatile sink;

static void *checked(void *pointer)
{
	if (!pointer) {
		fprintf(stderr, "objects: %s\n", error.message);
		exit(1);
	}
	return pointer;
}

static struct fallow_class *define_cell(const char *name)
{
	return checked(fallow_class_create(
		&(struct fallow_class_options){
			.size = sizeof(struct fallow_class_options),
			.name = name,
			.fixed_size = sizeof(struct cell),
			.fixed = { .strong = FALLOW_SLOT(struct cell, next),
				   .weak = FALLOW_SLOT(struct cell, weak) } },
		&error));
}

static void open_heap(struct fallow_heap_options options)
{
	options.size = sizeof(options);
	thread = checked(fallow_attach(checked(fallow_heap_create(&options, &error)), &error));
	fallow_add_roots(thread, roots, 3);
	cell = define_cell("cell");
	planted = define_cell("Planted \"<b>\"\n\xff");
	row = checked(fallow_class_create(
		&(struct fallow_class_options){ .size = sizeof(struct fallow_class_options),
						.name = "row",
						.fixed_size = sizeof(struct row),
						.element_size = sizeof(fallow_value),
						.element.strong = 1 },
		&error));
}

static inline __attribute__((always_inline)) bool push(const struct fallow_class *type, size_t root)
{
	struct cell *new = fallow_allocate(thread, type);

	if (new) {
		fallow_store(thread, new, &new->next, roots[root]);
		roots[root] = (fallow_value) new;
	}
	return new;
}

static SITE void keep_cells(size_t count)
{
	for (size_t i = 0; i < count; i++)
		push(cell, 0);
}

static SITE void drop_cells_later(size_t count)
{
	for (size_t i = 0; i < count; i++)
		push(cell, 1);
}

static void describe(struct fallow_stack *stack)
{
	char *name = checked(strdup("inner;<script>alert(1)</script>"));

	fallow_stack_add(stack, name, "<i>lib.lisp", 7);
	free(name);
	fallow_stack_add(stack, "outer", NULL, 0);
}

/* The two lists are mixed, so that dropping one has the other moved. */
static void scene_samples(const char *path)
{
	open_heap((struct fallow_heap_options){ .is_shared = path && strcmp(path, "shared") == 0 });
	fallow_profile_set_describer(describe);
	for (size_t i = 0; i < 64 * MIB / sizeof(struct cell) / 64; i++) {
		keep_cells(64);
		drop_cells_later(128);
	}
	roots[1] = 0;
	fallow_collect(thread, FALLOW_COLLECT_FULL);
	keep_cells(1);
	fallow_collect(thread, FALLOW_COLLECT_FULL);
}

static SITE void store_in_each(struct cell *first, fallow_value value)
{
	for (struct cell *each = first; each; each = (struct cell *)each->next)
		fallow_store(thread, each, &each->weak, value);
}

/* The heap must remember each of the old cells that come to refer to a young one. */
static void scene_remembered(const char *unused)
{
	(void)unused;
	open_heap((struct fallow_heap_options){ 0 });
	keep_cells(100000);
	fallow_collect(thread, FALLOW_COLLECT_FULL);
	drop_cells_later(1);
	store_in_each((struct cell *)roots[0], roots[1]);
}

static SITE uint64_t allocate_for_code(void)
{
	sink = malloc(32 * MIB);
	return 1;
}

/* Unwinding through such code has addresses tested, which must not touch the host's descriptors. */
static void scene_code(const char *unused)
{
	struct fallow_code_space *space = checked(fallow_code_space_create(NULL, &error));
	struct fallow_code *code;
	char bytes[EMIT_SIZE];
	int ends[2], waiting;

	(void)unused;
	emit_caller(bytes);
	code = checked(fallow_code_install(space, bytes, sizeof(bytes), "jitted_loop", &error));
	if (close_range(3, ~0U, 0) || pipe(ends) || write(ends[1], "ab", 2) != 2)
		abort();
	emit_run(code->start, (uintptr_t)allocate_for_code);
	fallow_code_free(code);
	if (ioctl(ends[0], FIONREAD, &waiting) || waiting != 2 || read(ends[0], bytes, 2) != 2 ||
	    bytes[0] != 'a')
		abort();
}

static void dump(const char *path)
{
	if (fallow_heap_dump(thread, path, &error))
		checked(NULL);
}

/* A huge row holds 1,000 planted cells. Each has a list of three, and refers weakly to the row. */
static void plant(void)
{
	roots[2] = (fallow_value)checked(fallow_allocate_array(thread, row, 50000));
	for (size_t i = 0; i < 1000; i++) {
		struct row *holder;

		roots[0] = roots[1] = 0;
		keep_cells(3);
		drop_cells_later(5);
		push(planted, 0);
		holder = (struct row *)roots[2];
		fallow_store(thread, (void *)roots[0], &((struct cell *)roots[0])->weak, roots[2]);
		fallow_store(thread, holder, &holder->slots[i * 50], roots[0]);
	}
	roots[0] = roots[1] = 0;
}

static void scene_dump(const char *path)
{
	open_heap((struct fallow_heap_options){ 0 });
	plant();
	dump(path);
}

static void scene_dump_snapshot(const char *path)
{
	struct fallow_snapshot_options options = { .size = sizeof(options) };

	open_heap((struct fallow_heap_options){ 0 });
	plant();
	if (fallow_snapshot_save(
		    thread, "planted.snapshot",
		    &(struct fallow_snapshot_root){ "row", fallow_handle(thread, roots[2]) }, 1,
		    NULL, &error))
		checked(NULL);
	open_heap((struct fallow_heap_options){ .scan_stacks = true });
	options.classes = (struct fallow_class *[]){ cell, planted, row };
	options.class_count = 3;
	fallow_snapshot_find(
		checked(fallow_snapshot_open(thread, "planted.snapshot", &options, &error)), "row",
		&roots[2]);
	dump(path);
}

/* Only a local heap's object refers to what is planted in the shared one. */
static void scene_dump_shared(const char *path)
{
	struct fallow_thread *shared, *local;
	struct fallow_heap_options options = { .size = sizeof(options) };
	struct cell *holder;

	open_heap((struct fallow_heap_options){ .is_shared = true });
	plant();
	shared = thread;
	options.shared_heap = fallow_heap_of((void *)roots[2]);
	local = checked(fallow_attach(checked(fallow_heap_create(&options, &error)), &error));
	holder = checked(fallow_allocate(local, define_cell("holder")));
	fallow_store(local, holder, &holder->next, roots[2]);
	fallow_handle(local, (fallow_value)holder);
	fallow_remove_roots(shared, roots);
	dump(path);
}

static long peak_kib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

/* Prints the KiB that dumping 64 MiB has added to the peak. */
static void scene_dump_large(const char *path)
{
	long before;

	open_heap((struct fallow_heap_options){ 0 });
	keep_cells(64 * MIB / sizeof(struct cell));
	fallow_collect(thread, FALLOW_COLLECT_OLD);
	before = peak_kib();
	dump(path);
	printf("%ld\n", peak_kib() - before);
}

static void scene_exhaust(const char *unused)
{
	size_t count = 0;

	(void)unused;
	open_heap((struct fallow_heap_options){ .limit = 2 * MIB });
	while (push(planted, 0))
		count++;
	printf("%zu\n", count);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(const char *path);
	} scenes[] = {
		{ "samples", scene_samples },
		{ "remembered", scene_remembered },
		{ "code", scene_code },
		{ "dump", scene_dump },
		{ "dump-snapshot", scene_dump_snapshot },
		{ "dump-shared", scene_dump_shared },
		{ "dump-large", scene_dump_large },
		{ "exhaust", scene_exhaust },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play(argv[2]);
			return 0;
		}
	}
	return 2;
}
