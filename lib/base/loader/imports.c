/* SPDX-License-Identifier: MIT */
/* Writes to a library's table of imported functions, whose page stays writable. */
#include "base/loader/imports.h"

#include <string.h>
#include <sys/mman.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"

/* The loader has added the library's base to those that are addresses. */
static uintptr_t imports_entry(const struct link_map *library, long tag)
{
	const ElfW(Dyn) *entry = library->l_ld;

	while (entry->d_tag && entry->d_tag != tag)
		entry++;
	return entry->d_tag ? entry->d_un.d_ptr : 0;
}

int imports_replace(const struct link_map *library, const char *name, const void *function)
{
	const ElfW(Rela) *calls = (const void *)imports_entry(library, DT_JMPREL);
	const ElfW(Sym) *symbols = (const void *)imports_entry(library, DT_SYMTAB);
	const char *names = (const char *)imports_entry(library, DT_STRTAB);
	const size_t count = calls && symbols && names ?
				     imports_entry(library, DT_PLTRELSZ) / sizeof(*calls) :
				     0;

	for (size_t i = 0; i < count; i++) {
		const void **slot = (const void **)(library->l_addr + calls[i].r_offset);
		int result;

		if (strcmp(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name, name) != 0)
			continue;
		result = sys_protect(span_around(SPAN_OF(slot), geometry_page()),
				     PROT_READ | PROT_WRITE);
		if (!result)
			*slot = function;
		return result;
	}
	return 0;
}
