/* SPDX-License-Identifier: MIT */
/* Looks names up in an object's dynamic symbol table, through either kind of hash table. */
#include "base/loader/exports.h"

#include <stdbool.h>
#include <sys/mman.h>

#include "base/kernel/geometry.h"
#include "base/kernel/syscall.h"

#define VERSION_HIDDEN 0x8000

struct symbol_table {
	const ElfW(Sym) * symbols;
	const char *names;
	const ElfW(Half) * versions; /* or NULL */
	const struct gnu_hash *gnu_hash;
	const struct sysv_hash *sysv_hash;
};

/* The Bloom filter is followed by the buckets, and those by a word for each hashed symbol. */
struct gnu_hash {
	uint32_t bucket_count;
	uint32_t first_hashed;
	uint32_t bloom_words;
	uint32_t bloom_shift;
	ElfW(Addr) bloom[];
};

struct sysv_hash {
	uint32_t bucket_count;
	uint32_t symbol_count;
};

const struct link_map *exports_object_at(const void *address)
{
	return port_object_at(address);
}

const struct link_map *exports_libc(void)
{
	return port_libc();
}

/* A loader relocates some entries of a dynamic section, and only if it is writable. */
static char *exports_dynamic_address(const struct link_map *object, const ElfW(Dyn) * entry)
{
	const ElfW(Addr) value = entry->d_un.d_ptr;

	return (char *)(value < object->l_addr ? value + object->l_addr : value);
}

struct span exports_dynamic_span(const struct link_map *object, int start_tag, int size_tag)
{
	struct span span = { 0 };

	for (const ElfW(Dyn) *entry = object ? object->l_ld : NULL; entry && entry->d_tag;
	     entry++) {
		if (entry->d_tag == start_tag)
			span.start = exports_dynamic_address(object, entry);
		else if (entry->d_tag == size_tag)
			span.size = entry->d_un.d_val;
	}
	return span;
}

static struct symbol_table exports_table(const struct link_map *object)
{
	struct symbol_table table = { 0 };

	for (const ElfW(Dyn) *entry = object ? object->l_ld : NULL; entry && entry->d_tag;
	     entry++) {
		const void *address = exports_dynamic_address(object, entry);

		if (entry->d_tag == DT_SYMTAB)
			table.symbols = address;
		else if (entry->d_tag == DT_STRTAB)
			table.names = address;
		else if (entry->d_tag == DT_VERSYM)
			table.versions = address;
		else if (entry->d_tag == DT_GNU_HASH)
			table.gnu_hash = address;
		else if (entry->d_tag == DT_HASH)
			table.sysv_hash = address;
	}
	return table;
}

static bool exports_defines(const struct symbol_table *table, uint32_t index, const char *name)
{
	const char *its_name = table->names + table->symbols[index].st_name;

	if (table->symbols[index].st_shndx == SHN_UNDEF ||
	    ELF64_ST_BIND(table->symbols[index].st_info) == STB_LOCAL)
		return false;
	for (; *name && *name == *its_name; name++)
		its_name++;
	return *name == *its_name;
}

static uint32_t exports_next_hashed(const struct symbol_table *table, const char *name,
				    uint32_t after)
{
	const struct gnu_hash *header = table->gnu_hash;
	const uint32_t *buckets = (const uint32_t *)&header->bloom[header->bloom_words];
	const uint32_t *hashes = buckets + header->bucket_count;
	uint32_t hash = 5381;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	/* The lowest bit of a symbol's word marks the last of its bucket. */
	for (uint32_t index = buckets[hash % header->bucket_count]; index; index++) {
		const uint32_t its_hash = hashes[index - header->first_hashed];

		if (index > after && (its_hash | 1) == (hash | 1) &&
		    exports_defines(table, index, name))
			return index;
		if (its_hash & 1)
			break;
	}
	return STN_UNDEF;
}

/* The first entry past @after that defines @name in any version, or STN_UNDEF. */
static uint32_t exports_next(const struct symbol_table *table, const char *name, uint32_t after)
{
	if (!table->symbols || !table->names)
		return STN_UNDEF;
	if (table->gnu_hash)
		return exports_next_hashed(table, name, after);
	for (uint32_t index = after + 1; table->sysv_hash && index < table->sysv_hash->symbol_count;
	     index++) {
		if (exports_defines(table, index, name))
			return index;
	}
	return STN_UNDEF;
}

const ElfW(Sym) * exports_find(const struct link_map *object, const char *name)
{
	const struct symbol_table table = exports_table(object);
	uint32_t index = STN_UNDEF;

	while ((index = exports_next(&table, name, index))) {
		if (!table.versions || !(table.versions[index] & VERSION_HIDDEN))
			return &table.symbols[index];
	}
	return NULL;
}

const ElfW(Sym) * exports_find_version(const struct link_map *object, const char *name,
				       const ElfW(Sym) * after)
{
	const struct symbol_table table = exports_table(object);
	const uint32_t index =
		exports_next(&table, name, after ? (uint32_t)(after - table.symbols) : 0);

	return index ? &table.symbols[index] : NULL;
}

/*
 * A redirected entry keeps its original value, negated, in st_size. Every copy of this file can read
 * it there, and dladdr() ignores a function that ends before it begins.
 */
static bool exports_is_redirected(const ElfW(Sym) * symbol)
{
	return (int64_t)__atomic_load_n(&symbol->st_size, __ATOMIC_RELAXED) < 0;
}

void exports_redirect(const struct link_map *object, ElfW(Sym) * symbol, const void *function)
{
	if (!exports_is_redirected(symbol))
		__atomic_store_n(&symbol->st_size, -symbol->st_value, __ATOMIC_RELAXED);
	/* Pairs with the acquire in exports_address(). */
	__atomic_store_n(&symbol->st_value, (uintptr_t)function - object->l_addr, __ATOMIC_RELEASE);
}

void exports_withdraw(ElfW(Sym) * symbol)
{
	symbol->st_info = ELF64_ST_INFO(STB_LOCAL, ELF64_ST_TYPE(symbol->st_info));
}

/* The protection that the loader gave the segment at @address. */
static int exports_protection(const struct link_map *object, const char *address)
{
	const ElfW(Ehdr) *header = (ElfW(Ehdr) *)object->l_addr;
	const ElfW(Phdr) *segments = (ElfW(Phdr) *)(object->l_addr + header->e_phoff);

	for (const ElfW(Phdr) *each = segments; each < segments + header->e_phnum; each++) {
		if (each->p_type == PT_LOAD &&
		    (uintptr_t)address - object->l_addr - each->p_vaddr < each->p_memsz)
			return PROT_READ | (each->p_flags & PF_W ? PROT_WRITE : 0) |
			       (each->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return PROT_READ;
}

/* Code may follow the relocations, and so share a page of 64 KiB with the table. */
int exports_unprotect(const struct link_map *object, struct span entries)
{
	const struct span pages = span_around(entries, geometry_page());
	const bool may_have_code =
		span_end(pages) > span_end(exports_dynamic_span(object, DT_RELA, DT_RELASZ));
	const int kept = may_have_code ? exports_protection(object, entries.start) : PROT_READ;

	return (int)sys_call(SYS_mprotect, pages.start, pages.size, kept | PROT_WRITE);
}

/*
 * The table may share a segment with the code and yet no page. So if the process may not make memory
 * executable again, the table can do without.
 */
void exports_protect(const struct link_map *object, struct span entries)
{
	const struct span pages = span_around(entries, geometry_page());
	const int protection = exports_protection(object, entries.start);

	if (sys_call(SYS_mprotect, pages.start, pages.size, protection))
		sys_call(SYS_mprotect, pages.start, pages.size, protection & ~PROT_EXEC);
}

void *exports_address(const struct link_map *object, const char *name)
{
	const ElfW(Sym) *symbol = exports_find(object, name);
	ElfW(Addr) value;

	if (!symbol || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return NULL;
	value = __atomic_load_n(&symbol->st_value, __ATOMIC_ACQUIRE);
	return (void *)(object->l_addr +
			(exports_is_redirected(symbol) ? -symbol->st_size : value));
}

/* Walks back from the C library: the objects before it came with the program, and are never unloaded. */
const struct link_map *exports_next_definer(const struct link_map *object, const char *name)
{
	const struct link_map *libc = exports_libc(), *next = libc;

	for (const struct link_map *each = libc; each; each = each->l_prev) {
		if (each == object)
			return each == libc ? NULL : next;
		if (each != libc && exports_find(each, name))
			next = each;
	}
	return NULL;
}

void *exports_next_address(const void *own, const char *name)
{
	return exports_address(exports_next_definer(exports_object_at(own), name), name) ?:
		       exports_address(exports_libc(), name);
}

/* Entries before the first that is hashed are all undefined. */
static uint32_t exports_count(const struct symbol_table *table, bool hashed_too)
{
	const struct gnu_hash *header = table->gnu_hash;
	const uint32_t *buckets;
	uint32_t last = 0;

	if (!header)
		return table->sysv_hash ? table->sysv_hash->symbol_count : 0;
	buckets = (const uint32_t *)&header->bloom[header->bloom_words];
	for (uint32_t i = 0; hashed_too && i < header->bucket_count; i++)
		last = buckets[i] > last ? buckets[i] : last;
	if (!last)
		return header->first_hashed;
	while (!(buckets[header->bucket_count + last - header->first_hashed] & 1))
		last++;
	return last + 1;
}

int exports_edit_all(const struct link_map *object, exports_editor *edit)
{
	const struct symbol_table table = exports_table(object);
	ElfW(Sym) *const symbols = (ElfW(Sym) *)table.symbols;
	const uint32_t count = symbols && table.names ? exports_count(&table, true) : 0;
	const struct span entries = { (char *)symbols, count * sizeof(*symbols) };
	const int error = exports_unprotect(object, entries);

	if (error)
		return error;
	for (uint32_t i = 1; i < count; i++) {
		if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_shndx != SHN_ABS)
			edit(object, &symbols[i], table.names + symbols[i].st_name);
	}
	exports_protect(object, entries);
	return 0;
}

struct span exports_constructors(const struct link_map *object)
{
	return exports_dynamic_span(object, DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
}

void exports_visit_imports(const struct link_map *object,
			   void (*visit)(const struct link_map *object, const char *name))
{
	const struct symbol_table table = exports_table(object);
	/* The program defines its own copies of the variables that it imports. */
	const bool is_program = !object->l_prev;
	const uint32_t count = table.symbols && table.names ? exports_count(&table, is_program) : 0;

	for (uint32_t i = 1; i < count; i++) {
		if (table.symbols[i].st_shndx == SHN_UNDEF ||
		    (is_program && ELF64_ST_TYPE(table.symbols[i].st_info) == STT_OBJECT))
			visit(object, table.names + table.symbols[i].st_name);
	}
}
