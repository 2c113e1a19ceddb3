/* SPDX-License-Identifier: MIT */
/* What an executable's ELF file says about how it is linked. */
#ifndef FALLOWCTL_LAUNCH_ELF_H
#define FALLOWCTL_LAUNCH_ELF_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct elf_file {
	unsigned char *bytes;
	size_t size;
	ElfW(Ehdr) header;
};

enum elf_symbol {
	ELF_SYMBOL_ABSENT,
	ELF_SYMBOL_IMPORTED,
	ELF_SYMBOL_DEFINED,
};

/* Returns 0, or a negative errno: -ENOEXEC for a file that is not ELF. */
int elf_open(struct elf_file *elf, const char *path);
void elf_close(struct elf_file *elf);

/* The calls after this one understand only files of fallowctl's own word size and byte order. */
bool elf_same_machine(const struct elf_file *elf, const struct elf_file *other);

/* True only if the program headers are all there, and none asks for a dynamic loader. */
bool elf_is_static(const struct elf_file *elf);

/* These two return NULL or a string that lasts until elf_close(). */
const char *elf_loader(const struct elf_file *elf);
const char *elf_find_needed(const struct elf_file *elf, const char *prefix);

enum elf_symbol elf_find_symbol(const struct elf_file *elf, const char *name);

/* Whether @provider defines every symbol version that @elf asks of the library called @name. */
bool elf_versions_are_met(const struct elf_file *elf, const char *name,
			  const struct elf_file *provider);

#endif
