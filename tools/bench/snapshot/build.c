/* SPDX-License-Identifier: MIT */
/* Builds the modules, and saves them compressed, uncompressed, for an address, and as a plain image. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/bench/snapshot/modules.h"
#include "tools/bench/support/workload.h"

/* A leaf, its text and a parent take about 96 bytes, so a module takes about 256 KiB. */
#define LEAVES 2700
#define MODULES_PER_MIB 4
#define VOCABULARY 4096

static struct fallow_thread *thread;
static uint64_t random_state = 1;
static uint32_t line;
static char *image_end = MODULES_IMAGE_ADDRESS;

static void *build_object(enum modules_class class, size_t length)
{
	return workload_allocated(fallow_allocate_in(thread, modules_classes[class], length,
						     FALLOW_SPACE_OLD, FALLOW_ALLOCATE_TRY),
				  length);
}

/* The product of two draws makes some words much more common than others. */
static struct text *build_name(void)
{
	uint64_t word = workload_random_below(&random_state, VOCABULARY) *
			workload_random_below(&random_state, VOCABULARY) / VOCABULARY;
	struct text *text = build_object(MODULES_TEXT, 3 + word % 18);

	for (size_t i = 0; i < text->array.length; i++)
		text->bytes[i] = (char)('a' + workload_random_below(&word, 26));
	return text;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct syntax *build_tree(uint32_t leaves)
{
	struct syntax *tree = build_object(MODULES_SYNTAX, 0);
	const uint32_t left = 1 + workload_random_below(&random_state, leaves - 1);

	tree->line = line += !workload_random_below(&random_state, 8);
	if (leaves == 1) {
		tree->left = (fallow_value)build_name();
		tree->right = workload_random_below(&random_state, 100) << 1 | 1;
		return tree;
	}
	tree->kind = 1 + workload_random_below(&random_state, SYNTAX_KINDS - 1);
	tree->left = (fallow_value)build_tree(left);
	tree->right = (fallow_value)build_tree(leaves - left);
	return tree;
}

static void *image_copy(fallow_value object)
{
	const size_t size = fallow_object_size((const void *)object);

	image_end += size;
	return memcpy(image_end - size, (const void *)object, size);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static fallow_value image_copy_tree(fallow_value tree)
{
	struct syntax *copy = image_copy(tree);

	if (copy->kind == SYNTAX_NAME) {
		copy->left = (fallow_value)image_copy(copy->left);
	} else {
		copy->left = image_copy_tree(copy->left);
		copy->right = image_copy_tree(copy->right);
	}
	return (fallow_value)copy;
}

static void image_write(const char *path, const struct table *table, size_t room)
{
	FILE *file = fopen(path, "we");
	struct table *copy;

	if (!file || mmap(MODULES_IMAGE_ADDRESS, room, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
		workload_fail("cannot make %s: %s", path, strerror(errno));
	copy = image_copy((fallow_value)table);
	for (size_t i = 0; i < copy->array.length; i += 2)
		copy->slots[i] = image_copy_tree(copy->slots[i]);
	if (!fwrite(copy, image_end - MODULES_IMAGE_ADDRESS, 1, file) || fflush(file) ||
	    fsync(fileno(file)) || fclose(file))
		workload_fail("cannot write %s: %s", path, strerror(errno));
}

int main(int argc, char **argv)
{
	struct fallow_snapshot_options options = { .size = sizeof(options) };
	struct fallow_snapshot_root root = { .name = "modules" };
	struct fallow_error error;
	struct table *table;
	size_t mib;

	workload_expect_arguments(argc, 5, "MIB COMPRESSED UNCOMPRESSED PLACED IMAGE");
	mib = workload_number(argv[1], 1, 16384);
	thread = modules_attach();
	table = build_object(MODULES_TABLE, 2 * mib * MODULES_PER_MIB);
	for (size_t i = 0; i < table->array.length; i += 2, line = 0) {
		table->slots[i] = (fallow_value)build_tree(LEAVES);
		table->slots[i + 1] =
			(fallow_value)modules_add_up((void *)table->slots[i]) << 1 | 1;
	}
	root.ref = fallow_handle(thread, (fallow_value)table);
	for (int i = 0; i < 3; i++) {
		options.uncompressed = i > 0;
		options.address = i > 1 ? FALLOW_SNAPSHOT_ADDRESS : 0;
		if (fallow_snapshot_save(thread, argv[2 + i], &root, 1, &options, &error))
			workload_fail("%s", error.message);
	}
	image_write(argv[5], table, 2 * mib * MIB);
	return 0;
}
