/* SPDX-License-Identifier: MIT */
/* Walks another process's regions, code spaces and snapshots, and asks its page map what is resident. */
#include "dump/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "base/files/io.h"
#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "malloc/arena.h"
#include "numa/policy.h"

#define WINDOW_SIZE (32 * KIB)

/* Bounds the walk of a list that is being changed. */
#define LINKS_MAX 100000

/* A member's address, from a pointer that may be anything. */
#define REMOTE(pointer, member) \
	((const void *)((uintptr_t)(pointer) + offsetof(typeof(*(pointer)), member)))

/* The part of a table that was read last. Walks go upwards, so it serves many regions. */
struct window {
	struct span covered;
	_Alignas(uint64_t) char bytes[WINDOW_SIZE];
};

struct audit {
	const struct process *process;
	struct ledger *ledger;
	int pagemap;
	int result;
	struct window notes, briefs, tags, pages;
	struct gc_leaf *leaves[GC_LEAVES];
	struct gc_block blocks[GC_LEAF_BLOCKS];
};

/* Where bytes are counted. */
struct account {
	enum region_space space;
	size_t class; /* or 0 */
	int node;
};

static void holding_add(struct holding *to, struct holding more)
{
	/* Blocks in thread caches are taken off, and may have been freed since the walk. */
	to->live = (int64_t)(to->live + more.live) < 0 ? 0 : to->live + more.live;
	to->resident += more.resident;
	to->reserved += more.reserved;
}

static void audit_add(const struct audit *audit, struct account account, struct holding holding)
{
	struct ledger *ledger = audit->ledger;

	holding_add(&ledger->total, holding);
	holding_add(&ledger->spaces[account.space], holding);
	holding_add(&ledger->classes[account.class], holding);
	holding_add(&ledger->nodes[size_min((size_t)account.node, NODES_MAX)], holding);
}

/* Copies as much of @to as @table has from @at on. */
static void audit_read(const struct audit *audit, struct window *window, struct span table,
		       const void *at, struct span to)
{
	const struct span wanted = span_common(table, (struct span){ (char *)at, to.size });

	memset(to.start, 0, to.size);
	if (span_common(window->covered, wanted).size != wanted.size) {
		window->covered = span_common(table, (struct span){ wanted.start, WINDOW_SIZE });
		/* The notes on a long free extent are unmapped, and may begin within the window. */
		if (process_read(audit->process,
				 (struct span){ window->bytes, window->covered.size },
				 wanted.start)) {
			window->covered = wanted;
			process_read(audit->process, (struct span){ window->bytes, wanted.size },
				     wanted.start);
		}
	}
	if (wanted.size)
		memcpy(to.start, window->bytes + (wanted.start - window->covered.start),
		       wanted.size);
}

static uint64_t audit_resident(struct audit *audit, struct span span)
{
	const uint64_t *entries = (const void *)audit->pages.bytes;
	struct span *covered = &audit->pages.covered;
	uint64_t pages = 0;

	for_each_page(page, span) {
		if (!span_contains(*covered, page)) {
			const long got =
				sys_call(SYS_pread64, audit->pagemap, entries, WINDOW_SIZE,
					 (uintptr_t)page / geometry_page() * sizeof(*entries));

			if (got < (long)sizeof(*entries)) {
				audit->result = got < 0 ? (int)got : -ESRCH;
				return 0;
			}
			*covered = (struct span){ page, (size_t)got / sizeof(*entries) *
								geometry_page() };
		}
		pages += entries[(size_t)(page - covered->start) / geometry_page()] >=
			 PAGEMAP_PRESENT;
	}
	return pages * geometry_page();
}

static void audit_span(struct audit *audit, struct account account, struct span span, size_t live)
{
	audit_add(audit, account,
		  (struct holding){ size_min(live, span.size), audit_resident(audit, span),
				    span.size });
}

static int audit_node_of(const struct audit *audit, const struct target *const *target)
{
	const struct target *address;
	int node;

	PROCESS_READ(audit->process, &address, target);
	return PROCESS_READ(audit->process, &node, REMOTE(address, node)) ? NODE_NONE : node;
}

/* In the nursery, all that has been handed out counts until it has been collected. */
static size_t audit_block_live(const struct audit *audit, const char *start)
{
	const size_t index = gc_block_index(start);
	const struct gc_leaf *leaf = audit->leaves[((uintptr_t)start >> GC_LEAF_SHIFT) % GC_LEAVES];
	enum gc_generation generation;
	struct gc_block block;

	if (!leaf || PROCESS_READ(audit->process, &block, &leaf->blocks[index]) || !block.owner ||
	    PROCESS_READ(audit->process, &generation, &leaf->generations[index]))
		return 0;
	return generation >= GC_MIXED && !block.is_huge ?
		       size_max(block.live, span_between(block.span.start, block.swept).size) :
		       block.live;
}

static void audit_region(struct audit *audit, const struct slab *note, size_t tag, int node)
{
	const struct region *region = &note->region;
	struct account account = { region->space, 0, node };
	struct span span = region->span;
	size_t live = 0;

	if (region->has_trailer)
		span.size = size_min(region_usable_size(region), span.size);
	if (region->space == REGION_SPACE_MALLOC && tag >= CLASS_LARGE && tag < CLASS_END) {
		account.class = tag;
		live = tag == CLASS_LARGE ? span.size : class_size(tag);
		if (tag != CLASS_LARGE && tag < CLASS_SLAB_END)
			live *= size_excess(note->capacity, note->free_count);
	} else if (region->space >= REGION_SPACE_FIRST_PUBLIC) {
		live = audit_block_live(audit, region->span.start);
	}
	audit_span(audit, account, span, live);
	/* A witness belongs to the space, but to no class. */
	if (region->has_trailer)
		audit_span(audit, (struct account){ region->space, 0, node },
			   span_between(span_end(span), span_end(region->span)), 0);
}

/* A descriptor that is being changed does not name its own place, and its page is passed over. */
static void audit_reservation(struct audit *audit, struct reservation *reservation)
{
	const int node = audit_node_of(audit, REMOTE(reservation->zone, target));
	struct span rest = reservation_span(reservation);

	while (rest.size && rest.size <= REGION_SIZE_MAX && !audit->result) {
		size_t step = size_min(geometry_page(), rest.size);
		struct map_entry entry;
		struct slab note;
		bool is_brief;

		audit_read(audit, &audit->tags, reservation->tables[RESERVATION_MAP],
			   reservation_entry(reservation, rest.start),
			   (struct span){ (char *)&entry, sizeof(entry) });
		is_brief = entry.back == MAP_COMPACT;
		audit_read(audit, is_brief ? &audit->briefs : &audit->notes,
			   reservation->tables[is_brief ? RESERVATION_COMPACT :
							  RESERVATION_DESCRIPTORS],
			   reservation_descriptor(reservation, rest.start, entry),
			   (struct span){ (char *)&note, sizeof(note) });
		if (note.region.span.start == rest.start && note.region.span.size >= step &&
		    note.region.space < REGION_SPACE_COUNT) {
			step = note.region.span.size = size_min(note.region.span.size, rest.size);
			if (entry.tag == REGION_TAG_CLEAN)
				audit_add(audit, (struct account){ REGION_SPACE_FREE, 0, node },
					  (struct holding){ .reserved = step });
			else
				audit_region(audit, &note, entry.tag, node);
		}
		rest = span_between(rest.start + step, span_end(rest));
	}
}

static void audit_caches(const struct audit *audit)
{
	const struct cache *next;
	struct cache cache;

	PROCESS_READ(audit->process, &next, audit->process->beacon.caches);
	for (size_t i = 0; next && i < LINKS_MAX && !PROCESS_READ(audit->process, &cache, next);
	     i++, next = cache.next) {
		const int node = audit_node_of(audit, REMOTE(cache.arena, target));

		for (size_t class = CLASS_FIRST; class < CLASS_END; class ++)
			audit_add(audit, (struct account){ REGION_SPACE_MALLOC, class, node },
				  (struct holding){ .live = -cache_count(&cache, class) *
							    class_size(class) });
	}
}

/* Its pages are counted once, though dual mode maps them twice. */
static void audit_code(const struct audit *audit)
{
	const struct fallow_code_space *next;
	struct fallow_code_space space;

	PROCESS_READ(audit->process, &next, audit->process->beacon.code_spaces);
	for (size_t i = 0; next && i < LINKS_MAX && !PROCESS_READ(audit->process, &space, next);
	     i++, next = space.next)
		audit_add(audit,
			  (struct account){ region_space_of(FALLOW_SPACE_CODE), 0, NODE_NONE },
			  (struct holding){ space.stats.used_bytes, space.stats.committed_bytes,
					    space.stats.range_bytes });
}

static void audit_snapshots(struct audit *audit)
{
	const struct account account = { region_space_of(FALLOW_SPACE_SNAPSHOT), 0, NODE_NONE };

	for (size_t leaf = 0; leaf < GC_LEAVES; leaf++) {
		if (!audit->leaves[leaf] ||
		    PROCESS_READ(audit->process, &audit->blocks, audit->leaves[leaf]->blocks))
			continue;
		for (size_t i = 0; i < GC_LEAF_BLOCKS; i++) {
			const struct gc_block *place = &audit->blocks[i];

			if (place->owner && place->space == FALLOW_SPACE_SNAPSHOT &&
			    place->span.size <= GC_BLOCK_SIZE)
				audit_span(audit, account, place->span, place->span.size);
		}
	}
}

static void audit_all(struct audit *audit)
{
	const struct process *process = audit->process;
	struct gc_leaf **leaves;
	size_t count;

	audit->result = PROCESS_READ(process, &count, process->beacon.reservation_count);
	if (!PROCESS_READ(process, &leaves, process->beacon.gc_leaves) && leaves)
		PROCESS_READ(process, &audit->leaves, leaves);
	for (size_t i = 0; i < size_min(count, RESERVATIONS_MAX); i++) {
		struct reservation reservation;

		if (!PROCESS_READ(process, &reservation, &process->beacon.reservations[i]))
			audit_reservation(audit, &reservation);
	}
	audit_caches(audit);
	audit_code(audit);
	if (leaves)
		audit_snapshots(audit);
}

/* Its memory is mapped, so that a process that looks at itself does not find it. */
int ledger_fill(struct ledger *ledger, const struct process *process)
{
	struct span mapping = { .size = align_up(sizeof(struct audit), geometry_page()) };
	int result = sys_map(&mapping, SYS_PLACE_ANYWHERE);
	struct audit *audit = (struct audit *)(void *)mapping.start;

	if (result)
		return result;
	audit->process = process;
	audit->ledger = ledger;
	audit->pagemap = result = process_open_file(process, "pagemap");
	if (result >= 0) {
		audit_all(audit);
		io_close(audit->pagemap);
		result = audit->result;
	}
	dispose(mapping);
	return result;
}
