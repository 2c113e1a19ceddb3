// SPDX-License-Identifier: MIT
/* Looks names up in an object's dynamic symbol table, through either kind of hash table. */
#include "base/exports.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdbool.h>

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
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

const struct link_map *exports_libc(void)
{
	return exports_object_at(gnu_get_libc_version);
}

static struct symbol_table exports_table(const struct link_map *object)
{
	struct symbol_table table = { 0 };

	for (const ElfW(Dyn) *entry = object ? object->l_ld : NULL; entry && entry->d_tag;
	     entry++) {
		/* The loader relocates a dynamic section only if it is writable. */
		const ElfW(Addr) value = entry->d_un.d_ptr;
		const void *address =
			(const void *)(value < object->l_addr ? value + object->l_addr : value);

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
	    (table->versions && (table->versions[index] & VERSION_HIDDEN)))
		return false;
	for (; *name && *name == *its_name; name++)
		its_name++;
	return *name == *its_name;
}

static const ElfW(Sym) * exports_find_hashed(const struct symbol_table *table, const char *name)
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

		if ((its_hash | 1) == (hash | 1) && exports_defines(table, index, name))
			return &table->symbols[index];
		if (its_hash & 1)
			break;
	}
	return NULL;
}

const ElfW(Sym) * exports_find(const struct link_map *object, const char *name)
{
	const struct symbol_table table = exports_table(object);

	if (!table.symbols || !table.names)
		return NULL;
	if (table.gnu_hash)
		return exports_find_hashed(&table, name);
	for (uint32_t index = 0; table.sysv_hash && index < table.sysv_hash->symbol_count;
	     index++) {
		if (exports_defines(&table, index, name))
			return &table.symbols[index];
	}
	return NULL;
}

void *exports_address(const struct link_map *object, const char *name)
{
	const ElfW(Sym) *symbol = exports_find(object, name);

	if (!symbol || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return NULL;
	return (void *)(object->l_addr + symbol->st_value);
}
