// SPDX-License-Identifier: MIT
/*
 * Reads ELF files. Any offset or size in one may be wrong, so every access goes through
 * image_read() or image_string().
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image.h"
#include "util.h"

typedef ElfW(Phdr) elf_segment;
typedef ElfW(Shdr) elf_section;

/* A section of entries, and the section that holds their names. */
struct table {
	elf_section entries;
	elf_section names;
};

/* Copies out element @index of the array at @offset. */
static bool image_read(const struct image *image, uint64_t offset, uint64_t index, void *element,
		       size_t size)
{
	if (offset > image->size || index >= (image->size - offset) / size)
		return false;
	memcpy(element, image->bytes + offset + index * size, size);
	return true;
}

static const char *image_string(const struct image *image, uint64_t offset, uint64_t index)
{
	const char *string;

	if (offset > image->size || index >= image->size - offset)
		return NULL;
	string = (const char *)image->bytes + offset + index;
	return memchr(string, '\0', image->size - offset - index) ? string : NULL;
}

static int image_map(struct image *image, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof(image->header))
		return -ENOEXEC;
	if (pread(fd, &image->header, sizeof(image->header), 0) != sizeof(image->header) ||
	    memcmp(image->header.e_ident, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	image->size = (size_t)status.st_size;
	image->bytes = mmap(NULL, image->size, PROT_READ, MAP_PRIVATE, fd, 0);
	return image->bytes == MAP_FAILED ? -errno : 0;
}

int image_open(struct image *image, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int error;

	if (fd < 0)
		return -errno;
	error = image_map(image, fd);
	close(fd);
	return error;
}

void image_close(struct image *image)
{
	munmap(image->bytes, image->size);
}

bool image_same_machine(const struct image *image, const struct image *other)
{
	return image->header.e_ident[EI_CLASS] == other->header.e_ident[EI_CLASS] &&
	       image->header.e_ident[EI_DATA] == other->header.e_ident[EI_DATA] &&
	       image->header.e_machine == other->header.e_machine;
}

/* Returns 0, -ENOENT if there is no such segment, or -ENOEXEC if the headers are cut short. */
static int image_find_segment(const struct image *image, uint32_t type, elf_segment *segment)
{
	for (size_t i = 0; i < image->header.e_phnum; i++) {
		if (!image_read(image, image->header.e_phoff, i, segment, sizeof(*segment)))
			return -ENOEXEC;
		if (segment->p_type == type)
			return 0;
	}
	return -ENOENT;
}

bool image_is_static(const struct image *image)
{
	elf_segment segment;

	return !image_find_segment(image, PT_LOAD, &segment) &&
	       image_find_segment(image, PT_INTERP, &segment) == -ENOENT;
}

const char *image_loader(const struct image *image)
{
	elf_segment segment;

	if (image_find_segment(image, PT_INTERP, &segment))
		return NULL;
	return image_string(image, segment.p_offset, 0);
}

static bool image_read_section(const struct image *image, size_t index, elf_section *section)
{
	return index < image->header.e_shnum &&
	       image_read(image, image->header.e_shoff, index, section, sizeof(*section));
}

static bool image_find_table(const struct image *image, uint32_t type, struct table *table)
{
	for (size_t i = 0; image_read_section(image, i, &table->entries); i++) {
		if (table->entries.sh_type == type)
			return image_read_section(image, table->entries.sh_link, &table->names);
	}
	return false;
}

static bool image_read_entry(const struct image *image, const struct table *table, size_t index,
			     void *entry, size_t size)
{
	return index < table->entries.sh_size / size &&
	       image_read(image, table->entries.sh_offset, index, entry, size);
}

const char *image_find_needed(const struct image *image, const char *prefix)
{
	struct table table;
	ElfW(Dyn) entry;

	if (!image_find_table(image, SHT_DYNAMIC, &table))
		return NULL;
	for (size_t i = 0; image_read_entry(image, &table, i, &entry, sizeof(entry)); i++) {
		const char *name;

		if (entry.d_tag != DT_NEEDED)
			continue;
		name = image_string(image, table.names.sh_offset, entry.d_un.d_val);
		if (name && starts_with(basename(name), prefix))
			return basename(name);
	}
	return NULL;
}

enum image_symbol image_find_symbol(const struct image *image, const char *name)
{
	struct table table;
	ElfW(Sym) symbol;

	if (!image_find_table(image, SHT_DYNSYM, &table))
		return IMAGE_SYMBOL_ABSENT;
	for (size_t i = 0; image_read_entry(image, &table, i, &symbol, sizeof(symbol)); i++) {
		const char *found = image_string(image, table.names.sh_offset, symbol.st_name);

		if (found && !strcmp(found, name))
			return symbol.st_shndx == SHN_UNDEF ? IMAGE_SYMBOL_IMPORTED :
							      IMAGE_SYMBOL_DEFINED;
	}
	return IMAGE_SYMBOL_ABSENT;
}
