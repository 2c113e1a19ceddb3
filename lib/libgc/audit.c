// SPDX-License-Identifier: MIT
/* Reports damaged and leaked objects, in the form that libgc's users and their scripts know. */
#include <stdio.h>

#include "libgc/guards.h"

static GC_describe_type_fn describers[CELL_KINDS_MAX];

void GC_register_describe_type_fn(int kind, GC_describe_type_fn describe)
{
	if (kind < 0 || kind >= CELL_KINDS_MAX)
		libgc_abort("GC_register_describe_type_fn: there is no kind %d", kind);
	describers[kind] = describe;
}

static void audit_describe(struct span cell, char description[GC_TYPE_DESCR_LEN + 1])
{
	static const char *const names[] = {
		[KIND_ATOMIC] = "PTRFREE",
		[KIND_NORMAL] = "NORMAL",
		[KIND_UNCOLLECTABLE] = "UNCOLLECTABLE",
		[KIND_ATOMIC_UNCOLLECTABLE] = "ATOMIC_UNCOLLECTABLE",
	};
	const unsigned int kind = fallow_cells_find(cell.start).kind;

	if (describers[kind])
		describers[kind](cell.start + sizeof(struct debug_header), description);
	else if (kind < ARRAY_SIZE(names))
		(void)snprintf(description, GC_TYPE_DESCR_LEN, "%s", names[kind]);
	else
		(void)snprintf(description, GC_TYPE_DESCR_LEN, "kind= %u", kind);
}

/* An overrun from the cell before may have left anything in place of the file's name. */
static const char *audit_file_of(const struct debug_header *header, struct span cell)
{
	const char *damage = debug_find_damage(cell);
	const bool is_sound = (!damage || damage >= (const char *)(header + 1)) && header->file &&
			      header->line == (int)header->line;

	return is_sound ? header->file : "unknown";
}

void audit_report_damage(const char *finding, struct span cell, const void *damage)
{
	const struct debug_header *header = debug_header_of(cell);

	dprintf(libgc.errors, "%s %p in or near object at %p (%s:%d, sz= %zu)\n", finding, damage,
		(const void *)(header + 1), audit_file_of(header, cell), (int)header->line,
		size_min(header->size, cell.size));
}

static bool audit_is_leak(struct span cell)
{
	const struct debug_header *header = debug_header_of(cell);

	return !header || header->size != DEBUG_FREED;
}

static void audit_count_leak(struct span cell, void *count)
{
	*(size_t *)count += audit_is_leak(cell);
}

static void audit_report_leak(struct span cell, UNUSED void *unused)
{
	const struct debug_header *header = debug_header_of(cell);
	char description[GC_TYPE_DESCR_LEN + 1] = "";

	if (!header) {
		dprintf(libgc.errors, "object at %p of appr. %zu bytes\n", (void *)cell.start,
			cell.size);
	} else if (audit_is_leak(cell)) {
		audit_describe(cell, description);
		dprintf(libgc.errors, "%p (%s:%d, sz= %zu, %s)\n", (const void *)(header + 1),
			audit_file_of(header, cell), (int)header->line, header->size, description);
	}
}

static void audit_check(struct span cell, void *count)
{
	const void *damage = debug_header_of(cell) ? debug_find_damage(cell) : NULL;

	if (damage)
		audit_report_damage("GC_check_heap_block: found a smashed location at", cell,
				    damage);
	*(size_t *)count += damage != NULL;
}

static void audit_check_dead(struct span cell, void *count)
{
	audit_check(cell, count);
	debug_forget(cell);
}

void audit_heap(void)
{
	size_t leaked = 0, damaged = 0;

	if (GC_find_leak)
		fallow_cells_visit(CELLS_UNMARKED_ONES, audit_count_leak, &leaked);
	if (leaked) {
		dprintf(libgc.errors, "Found %zu leaked objects:\n", leaked);
		fallow_cells_visit(CELLS_UNMARKED_ONES, audit_report_leak, NULL);
	}
	if (libgc.is_debugging) {
		fallow_cells_visit(CELLS_MARKED_ONES, audit_check, &damaged);
		fallow_cells_visit(CELLS_UNMARKED_ONES, audit_check_dead, &damaged);
	}
	if ((leaked || damaged) && libgc.aborts_on_leak)
		libgc_abort("found leaked or smashed objects, and GC_ABORT_ON_LEAK is set");
}
