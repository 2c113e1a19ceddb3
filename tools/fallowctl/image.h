/* SPDX-License-Identifier: MIT */
/* What an executable's ELF file says about how it is linked. */
#ifndef FALLOWCTL_IMAGE_H
#define FALLOWCTL_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct image {
	unsigned char *bytes;
	size_t size;
	ElfW(Ehdr) header;
};

enum image_symbol {
	IMAGE_SYMBOL_ABSENT,
	IMAGE_SYMBOL_IMPORTED,
	IMAGE_SYMBOL_DEFINED,
};

/* Returns 0, or a negative errno: -ENOEXEC for a file that is not ELF. */
int image_open(struct image *image, const char *path);
void image_close(struct image *image);

/* The calls after this one understand only images of fallowctl's own word size and byte order. */
bool image_same_machine(const struct image *image, const struct image *other);

/* True only if the program headers are all there, and none asks for a dynamic loader. */
bool image_is_static(const struct image *image);

/* These two return NULL or a string that lasts until image_close(). */
const char *image_loader(const struct image *image);
const char *image_find_needed(const struct image *image, const char *prefix);

enum image_symbol image_find_symbol(const struct image *image, const char *name);

#endif
