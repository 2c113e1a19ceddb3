/* SPDX-License-Identifier: MIT */
/*
 * Reads ELF files. Any offset or size in one may be wrong, so every access goes through
 * elf_read() or elf_string().
 */
#include "tools/fallowctl/launch/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/fallowctl/cli/text.h"

typedef ElfW(Phdr) elf_segment;
typedef ElfW(Shdr) elf_section;

/* A section of entries, and the section that holds their names. */
struct table {
	elf_section entries;
	elf_section names;
};

/* Copies out element @index of the array at @offset. */
static bool elf_read(const struct elf_file *elf, uint64_t offset, uint64_t index, void *element,
		     size_t size)
{
	if (offset > elf->size || index >= (elf->size - offset) / size)
		return false;
	memcpy(element, elf->bytes + offset + index * size, size);
	return true;
}

static const char *elf_string(const struct elf_file *elf, uint64_t offset, uint64_t index)
{
	const char *string;

	if (offset > elf->size || index >= elf->size - offset)
		return NULL;
	string = (const char *)elf->bytes + offset + index;
	return memchr(string, '\0', elf->size - offset - index) ? string : NULL;
}

static int elf_map(struct elf_file *elf, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof(elf->header))
		return -ENOEXEC;
	if (pread(fd, &elf->header, sizeof(elf->header), 0) != sizeof(elf->header) ||
	    memcmp(elf->header.e_ident, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	elf->size = (size_t)status.st_size;
	elf->bytes = mmap(NULL, elf->size, PROT_READ, MAP_PRIVATE, fd, 0);
	return elf->bytes == MAP_FAILED ? -errno : 0;
}

int elf_open(struct elf_file *elf, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int error;

	if (fd < 0)
		return -errno;
	error = elf_map(elf, fd);
	close(fd);
	return error;
}

void elf_close(struct elf_file *elf)
{
	munmap(elf->bytes, elf->size);
}

bool elf_same_machine(const struct elf_file *elf, const struct elf_file *other)
{
	return elf->header.e_ident[EI_CLASS] == other->header.e_ident[EI_CLASS] &&
	       elf->header.e_ident[EI_DATA] == other->header.e_ident[EI_DATA] &&
	       elf->header.e_machine == other->header.e_machine;
}

/* Returns 0, -ENOENT if there is no such segment, or -ENOEXEC if the headers are cut short. */
static int elf_find_segment(const struct elf_file *elf, uint32_t type, elf_segment *segment)
{
	for (size_t i = 0; i < elf->header.e_phnum; i++) {
		if (!elf_read(elf, elf->header.e_phoff, i, segment, sizeof(*segment)))
			return -ENOEXEC;
		if (segment->p_type == type)
			return 0;
	}
	return -ENOENT;
}

bool elf_is_static(const struct elf_file *elf)
{
	elf_segment segment;

	return !elf_find_segment(elf, PT_LOAD, &segment) &&
	       elf_find_segment(elf, PT_INTERP, &segment) == -ENOENT;
}

const char *elf_loader(const struct elf_file *elf)
{
	elf_segment segment;

	if (elf_find_segment(elf, PT_INTERP, &segment))
		return NULL;
	return elf_string(elf, segment.p_offset, 0);
}

static bool elf_read_section(const struct elf_file *elf, size_t index, elf_section *section)
{
	return index < elf->header.e_shnum &&
	       elf_read(elf, elf->header.e_shoff, index, section, sizeof(*section));
}

static bool elf_find_table(const struct elf_file *elf, uint32_t type, struct table *table)
{
	for (size_t i = 0; elf_read_section(elf, i, &table->entries); i++) {
		if (table->entries.sh_type == type)
			return elf_read_section(elf, table->entries.sh_link, &table->names);
	}
	return false;
}

static bool elf_read_entry(const struct elf_file *elf, const struct table *table, size_t index,
			   void *entry, size_t size)
{
	return index < table->entries.sh_size / size &&
	       elf_read(elf, table->entries.sh_offset, index, entry, size);
}

const char *elf_find_needed(const struct elf_file *elf, const char *prefix)
{
	struct table table;
	ElfW(Dyn) entry;

	if (!elf_find_table(elf, SHT_DYNAMIC, &table))
		return NULL;
	for (size_t i = 0; elf_read_entry(elf, &table, i, &entry, sizeof(entry)); i++) {
		const char *name;

		if (entry.d_tag != DT_NEEDED)
			continue;
		name = elf_string(elf, table.names.sh_offset, entry.d_un.d_val);
		if (name && text_starts_with(basename(name), prefix))
			return basename(name);
	}
	return NULL;
}

enum elf_symbol elf_find_symbol(const struct elf_file *elf, const char *name)
{
	struct table table;
	ElfW(Sym) symbol;

	if (!elf_find_table(elf, SHT_DYNSYM, &table))
		return ELF_SYMBOL_ABSENT;
	for (size_t i = 0; elf_read_entry(elf, &table, i, &symbol, sizeof(symbol)); i++) {
		const char *found = elf_string(elf, table.names.sh_offset, symbol.st_name);

		if (found && !strcmp(found, name))
			return symbol.st_shndx == SHN_UNDEF ? ELF_SYMBOL_IMPORTED :
							      ELF_SYMBOL_DEFINED;
	}
	return ELF_SYMBOL_ABSENT;
}

/* Each record of a table of versions holds the distance to the next, which is 0 in the last. */
static bool elf_defines_version(const struct elf_file *elf, const char *version)
{
	ElfW(Verdef) definition = { .vd_next = 1 };
	struct table table;

	if (!elf_find_table(elf, SHT_GNU_verdef, &table))
		return false;
	for (uint64_t at = table.entries.sh_offset; definition.vd_next; at += definition.vd_next) {
		ElfW(Verdaux) entry;
		const char *name;

		if (!elf_read(elf, at, 0, &definition, sizeof(definition)) ||
		    !elf_read(elf, at + definition.vd_aux, 0, &entry, sizeof(entry)))
			break;
		name = elf_string(elf, table.names.sh_offset, entry.vda_name);
		if (name && !strcmp(name, version))
			return true;
	}
	return false;
}

static bool elf_need_is_met(const struct elf_file *elf, const struct table *table, uint64_t at,
			    const struct elf_file *provider)
{
	ElfW(Vernaux) entry = { .vna_next = 1 };

	for (; entry.vna_next && elf_read(elf, at, 0, &entry, sizeof(entry));
	     at += entry.vna_next) {
		const char *version = elf_string(elf, table->names.sh_offset, entry.vna_name);

		if (version && !elf_defines_version(provider, version))
			return false;
	}
	return true;
}

bool elf_versions_are_met(const struct elf_file *elf, const char *name,
			  const struct elf_file *provider)
{
	ElfW(Verneed) need = { .vn_next = 1 };
	struct table table;

	if (!elf_find_table(elf, SHT_GNU_verneed, &table))
		return true;
	for (uint64_t at = table.entries.sh_offset;
	     need.vn_next && elf_read(elf, at, 0, &need, sizeof(need)); at += need.vn_next) {
		const char *file = elf_string(elf, table.names.sh_offset, need.vn_file);

		if (file && !strcmp(file, name))
			return elf_need_is_met(elf, &table, at + need.vn_aux, provider);
	}
	return true;
}
