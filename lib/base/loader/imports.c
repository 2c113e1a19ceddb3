/* SPDX-License-Identifier: MIT */
/* Writes to a library's table of imported functions, whose page stays writable. */
#include "base/loader/imports.h"

#include <string.h>
#include <sys/mman.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/exports.h"

int imports_replace(const struct link_map *library, const char *name, const void *function)
{
	const struct span table = exports_dynamic_span(library, DT_JMPREL, DT_PLTRELSZ);
	const ElfW(Rela) *calls = (const void *)table.start;
	const ElfW(Sym) *symbols =
		(const void *)exports_dynamic_span(library, DT_SYMTAB, DT_NULL).start;
	const char *names = exports_dynamic_span(library, DT_STRTAB, DT_NULL).start;
	const size_t count = calls && symbols && names ? table.size / sizeof(*calls) : 0;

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
