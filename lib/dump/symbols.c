/* SPDX-License-Identifier: MIT */
/* Looks addresses up in a file's symbols and debug information, and demangles what it finds. */
#include "dump/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/data/span.h"
#include "base/loader/exports.h"
#include "base/loader/library.h"

/* clang-format off */
#define LIBDW_FUNCTIONS(each) \
	each(dwfl_begin) each(dwfl_end) each(dwfl_report_elf) each(dwfl_report_end) \
	each(dwfl_standard_find_debuginfo) each(dwfl_module_getsymtab) each(dwfl_module_addrdie) \
	each(dwfl_module_nextcu) each(dwarf_haspc) each(dwarf_getsrc_die) each(dwarf_linesrc) \
	each(dwarf_lineno) each(dwarf_getscopes) each(dwarf_getscopes_die) each(dwarf_tag) \
	each(dwarf_attr_integrate) each(dwarf_formstring) each(dwarf_formudata) \
	each(dwfl_module_getsym_info) each(dwarf_getsrcfiles) each(dwarf_filesrc) \
	each(dwfl_build_id_find_debuginfo)
/* clang-format on */
#define LIBDW_FIELD(function) typeof(function) *(function);
#define LIBDW_IMPORT(function) LIBRARY_IMPORT(libdw, function),

static struct {
	LIBDW_FUNCTIONS(LIBDW_FIELD)
} libdw;

static struct {
	char *(*cxx)(const char *name, char *buffer, size_t *size, int *status);
	char *(*rust)(const char *name, int options);
} demanglers;

struct symbol {
	struct span code;
	const char *name;
	int rank; /* among the names of one function, the lowest is the one to show */
};

struct symbols {
	Dwfl_Callbacks callbacks;
	Dwfl *session;
	Dwfl_Module *module;
	struct symbol *sorted;
	size_t count;
	bool has_lines;
};

struct lookup {
	void (*visit)(const struct source_line *line, void *data);
	void *data;
	struct source_line line; /* the place in the next function to be reported */
};

int symbols_load(struct fallow_error *error)
{
	return LIBRARY_OPEN("libdw.so.1", error, LIBDW_FUNCTIONS(LIBDW_IMPORT));
}

static int symbol_compare(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;

	if (left->code.start == right->code.start)
		return right->rank - left->rank;
	return (uintptr_t)left->code.start < (uintptr_t)right->code.start ? -1 : 1;
}

/* elfutils would search the whole table for each address. */
static bool symbols_sort(struct symbols *symbols)
{
	const int count = libdw.dwfl_module_getsymtab(symbols->module);

	symbols->sorted = count > 0 ? calloc((size_t)count, sizeof(*symbols->sorted)) : NULL;
	if (!symbols->sorted)
		return false;
	for (int i = 0; i < count; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name = libdw.dwfl_module_getsym_info(symbols->module, i, &symbol,
								 &address, NULL, NULL, NULL);

		if (name && symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			symbols->sorted[symbols->count++] = (struct symbol){
				{ (char *)address, symbol.st_size },
				name,
				(GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 8 : 0) +
					(int)strspn(name, "_"),
			};
	}
	qsort(symbols->sorted, symbols->count, sizeof(*symbols->sorted), symbol_compare);
	return true;
}

static const char *symbols_name_at(const struct symbols *symbols, uintptr_t address)
{
	size_t low = 0;

	for (size_t high = symbols->count; low < high;) {
		const size_t middle = (low + high) / 2;

		if ((uintptr_t)symbols->sorted[middle].code.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && span_contains(symbols->sorted[low - 1].code, (void *)address) ?
		       symbols->sorted[low - 1].name :
		       NULL;
}

struct symbols *symbols_open(const char *path, enum symbols_search search)
{
	struct symbols *symbols = calloc(1, sizeof(*symbols));

	if (!symbols)
		return NULL;
	symbols->callbacks.find_debuginfo = search == SYMBOLS_ANYWHERE ?
						    libdw.dwfl_standard_find_debuginfo :
						    libdw.dwfl_build_id_find_debuginfo;
	/* The C library is in every stack, and its lines take a tenth of a second to unpack. */
	symbols->has_lines = search == SYMBOLS_ANYWHERE || (search == SYMBOLS_BY_BUILD_ID &&
							    strcmp(basename(path), LIBC_SO) != 0);
	symbols->session = libdw.dwfl_begin(&symbols->callbacks);
	if (symbols->session)
		symbols->module = libdw.dwfl_report_elf(symbols->session, path, path, -1, 0, true);
	if (symbols->module && !libdw.dwfl_report_end(symbols->session, NULL, NULL) &&
	    symbols_sort(symbols))
		return symbols;
	symbols_close(symbols);
	return NULL;
}

void symbols_close(struct symbols *symbols)
{
	if (!symbols)
		return;
	libdw.dwfl_end(symbols->session);
	free(symbols->sorted);
	free(symbols);
}

/* It lies beside this library's own file, which may have been reached through a link. */
static bool symbols_load_rust(void)
{
	const struct link_map *own = exports_object_at(symbols_load_rust);
	char *file = realpath(own && own->l_name[0] ? own->l_name : "/proc/self/exe", NULL),
	     *path = NULL;

	if (file && asprintf(&path, "%.*s/libfallow-demangle.so", (int)(strrchr(file, '/') - file),
			     file) >= 0) {
		LIBRARY_OPEN(path, NULL, { "rust_demangle", &demanglers.rust });
		free(path);
	}
	free(file);
	return demanglers.rust;
}

/*
 * Returns NULL if @name is not mangled, or the library for its language is missing. Rust's older names
 * are also C++'s, but end in a hash.
 */
static char *symbols_demangle(const char *name)
{
	const bool is_cxx = strncmp(name, "_Z", 2) == 0;
	char *plain = NULL;

	if ((strncmp(name, "_R", 2) == 0 || (is_cxx && strstr(name, "17h"))) &&
	    (demanglers.rust || symbols_load_rust()))
		plain = demanglers.rust(name, 0);
	if (!plain && is_cxx &&
	    (demanglers.cxx ||
	     !LIBRARY_OPEN("libstdc++.so.6", NULL, { "__cxa_demangle", &demanglers.cxx })))
		plain = demanglers.cxx(name, NULL, NULL, NULL);
	return plain;
}

static void lookup_report(struct lookup *lookup, const char *linkage_name)
{
	char *plain = strndup(linkage_name, strcspn(linkage_name, "@"));
	char *demangled = plain ? symbols_demangle(plain) : NULL;

	lookup->line.linkage_name = plain ? plain : linkage_name;
	lookup->line.name = demangled ? demangled : lookup->line.linkage_name;
	if (!lookup->line.file)
		lookup->line.file = "";
	lookup->visit(&lookup->line, lookup->data);
	free(demangled);
	free(plain);
}

static Dwarf_Word symbols_number(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	libdw.dwarf_formudata(libdw.dwarf_attr_integrate(die, name, &attribute), &number);
	return number;
}

static const char *symbols_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = libdw.dwarf_formstring(
		libdw.dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	if (!name)
		name = libdw.dwarf_formstring(
			libdw.dwarf_attr_integrate(die, DW_AT_name, &attribute));
	return name ? name : "[inlined]";
}

/* The scopes at an address lead into an inlined function's definition; those of its entry, to its caller. */
static void lookup_report_inlined(struct lookup *lookup, Dwarf_Die *unit, Dwarf_Addr address)
{
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	const int count = libdw.dwarf_getscopes(unit, address, &innermost) > 0 ?
				  libdw.dwarf_getscopes_die(innermost, &scopes) :
				  0;
	Dwarf_Files *files = NULL;

	libdw.dwarf_getsrcfiles(unit, &files, NULL);
	for (int i = 0; i < count && libdw.dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (libdw.dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		lookup_report(lookup, symbols_name(&scopes[i]));
		lookup->line.file = libdw.dwarf_filesrc(
			files, symbols_number(&scopes[i], DW_AT_call_file), NULL, NULL);
		lookup->line.line = (uint32_t)symbols_number(&scopes[i], DW_AT_call_line);
	}
	free(scopes);
	free(innermost);
}

/* clang writes no table from addresses to units. */
static Dwarf_Die *symbols_find_unit(Dwfl_Module *module, uintptr_t address, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = libdw.dwfl_module_addrdie(module, address, bias);

	if (unit && libdw.dwarf_haspc(unit, address - *bias) > 0)
		return unit;
	for (unit = NULL; (unit = libdw.dwfl_module_nextcu(module, unit, bias));) {
		if (libdw.dwarf_haspc(unit, address - *bias) > 0)
			break;
	}
	return unit;
}

bool symbols_find(const struct symbols *symbols, uintptr_t address,
		  void (*visit)(const struct source_line *line, void *data), void *data)
{
	struct lookup lookup = { .visit = visit, .data = data };
	const char *name = symbols_name_at(symbols, address);
	Dwarf_Die *unit = NULL;
	Dwarf_Addr bias;

	if (!name)
		return false;
	if (symbols->has_lines)
		unit = symbols_find_unit(symbols->module, address, &bias);
	if (unit) {
		Dwarf_Line *line = libdw.dwarf_getsrc_die(unit, address - bias);
		int number = 0;

		libdw.dwarf_lineno(line, &number);
		lookup.line.file = libdw.dwarf_linesrc(line, NULL, NULL);
		lookup.line.line = (uint32_t)number;
		lookup_report_inlined(&lookup, unit, address - bias);
	}
	lookup_report(&lookup, name);
	return true;
}
