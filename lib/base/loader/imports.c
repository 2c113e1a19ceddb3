/* SPDX-License-Identifier: MIT */
/* Writes to objects' tables of imported functions. */
#include "base/loader/imports.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/libc.h"

struct interception {
	const void *original;
	const void *function;
};

/* The slot's page stays writable. */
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

/* The loader rounds both ends of PT_GNU_RELRO down to a page. Code may have relocations too. */
static bool imports_is_read_only(const struct dl_phdr_info *object, const void *slot, bool *is_data)
{
	const uintptr_t at = (uintptr_t)slot - object->dlpi_addr;
	bool is_read_only = false;

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		const uintptr_t start = segment->p_vaddr, end = start + segment->p_memsz;

		if (segment->p_type == PT_LOAD && at >= start && at < end)
			*is_data = segment->p_flags & PF_W;
		if (segment->p_type == PT_GNU_RELRO)
			is_read_only = at >= align_down(start, geometry_page()) &&
				       at < align_down(end, geometry_page());
	}
	return is_read_only;
}

static int imports_store(const struct dl_phdr_info *object, const void **slot, const void *function)
{
	const struct span page = span_around(SPAN_OF(slot), geometry_page());
	bool is_data = false;
	const bool is_read_only = imports_is_read_only(object, slot, &is_data);
	const int result = is_read_only ? sys_protect(page, PROT_READ | PROT_WRITE) : 0;

	if (result || !is_data)
		return result;
	__atomic_store_n(slot, function, __ATOMIC_RELAXED);
	return is_read_only ? sys_protect(page, PROT_READ) : 0;
}

/* Other threads may be writing to the variables among the relocated words. */
RACY static bool imports_slot_holds(const void *const *slot, const void *function)
{
	return *slot == function;
}

static int imports_intercept_in(struct dl_phdr_info *object, UNUSED size_t size, void *data)
{
	const struct interception *interception = data;
	const struct link_map *map = exports_object_at(object->dlpi_phdr);
	const struct span tables[] = { exports_dynamic_span(map, DT_JMPREL, DT_PLTRELSZ),
				       exports_dynamic_span(map, DT_RELA, DT_RELASZ) };
	int result = 0;

	for (size_t t = 0; t < ARRAY_SIZE(tables); t++) {
		const ElfW(Rela) *each = (const void *)tables[t].start;

		for (size_t i = 0; !result && i < tables[t].size / sizeof(*each); i++) {
			const void **slot = (const void **)(object->dlpi_addr + each[i].r_offset);

			if (ELF64_R_SYM(each[i].r_info) && !((uintptr_t)slot % sizeof(*slot)) &&
			    imports_slot_holds(slot, interception->original))
				result = imports_store(object, slot, interception->function);
		}
	}
	return result;
}

int imports_intercept(const char *name, const void *function)
{
	const struct link_map *libc = exports_libc();
	ElfW(Sym) *symbol = (ElfW(Sym) *)exports_find(libc, name);
	struct interception interception = { exports_address(libc, name), function };
	Dl_info unused;
	int result;

	if (!symbol || (void *)(libc->l_addr + symbol->st_value) != interception.original)
		return 0;
	result = exports_unprotect(libc, SPAN_OF(symbol));
	if (result)
		return result;
	exports_redirect(libc, symbol, function);
	exports_protect(libc, SPAN_OF(symbol));
	/* This waits for the loader's lock, and so for any dlopen() that found the old entry. */
	LIBC(dladdr)(function, &unused);
	return LIBC(dl_iterate_phdr)(imports_intercept_in, &interception);
}
