/* SPDX-License-Identifier: MIT */
/* Weak tables: ephemerons, addressed by their keys' identity hashes. A cleared key is a tombstone. */
#include "lisp.h"

#define ENTRIES_MIN 8

static value load(const value *slot)
{
	return fallow_load_weak(lisp->thread, slot);
}

static bool is_live(value key)
{
	return key && key != CLEARED;
}

/* The entry that has @key, or the empty one where it would go. */
static value *find(struct row *entries, value key)
{
	for (uint64_t hash = is_object(key) ? fallow_object_hash((void *)key) : key / 2;; hash++) {
		value *entry = &entries->slots[hash % entries->array.length * 2];

		if (!load(entry) || load(entry) == key)
			return entry;
	}
}

static void put(struct container *table, value key, value v)
{
	struct row *entries = AS(row, table->row);
	value *entry = find(entries, key);

	table->used += !load(entry);
	fallow_store(lisp->thread, entries, entry, key);
	fallow_store(lisp->thread, entries, entry + 1, v);
}

static size_t count_live(const struct container *table)
{
	const struct row *entries = AS(row, table->row);
	size_t count = 0;

	for (size_t i = 0; entries && i < entries->array.length; i++)
		count += is_live(load(&entries->slots[2 * i]));
	return count;
}

static void rehash(const value *argument)
{
	struct row *fresh =
		allocate(ENTRIES, ENTRIES_MIN + 4 * count_live(AS(container, *argument)));
	struct container *table = AS(container, *argument);
	const struct row *old = AS(row, table->row);

	STORE(table, row, (value)fresh);
	table->used = 0;
	for (size_t i = 0; old && i < old->array.length; i++) {
		if (is_live(load(&old->slots[2 * i])))
			put(table, load(&old->slots[2 * i]), load(&old->slots[2 * i + 1]));
	}
}

BUILTIN(make_weak_table)
{
	return (value)allocate(TABLE, 0);
}

BUILTIN(table_ref)
{
	const struct container *table = expect(arguments[0], TABLE);

	return table->row ? load(find(AS(row, table->row), arguments[1]) + 1) : NIL;
}

BUILTIN(table_set)
{
	const struct container *table = expect(arguments[0], TABLE);

	if (!arguments[1])
		fail("the empty list cannot be a key");
	if (!table->row || 2 * table->used >= AS(row, table->row)->array.length)
		rehash(arguments);
	put(AS(container, arguments[0]), arguments[1], arguments[2]);
	return NIL;
}

BUILTIN(table_count)
{
	return integer((intptr_t)count_live(expect(arguments[0], TABLE)));
}

const struct builtin table_builtins[] = {
	{ "make-weak-table", 0, builtin_make_weak_table },
	{ "table-ref", 2, builtin_table_ref },
	{ "table-set!", 3, builtin_table_set },
	{ "table-count", 1, builtin_table_count },
	{ 0 },
};
