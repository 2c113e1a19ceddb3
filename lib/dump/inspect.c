/* SPDX-License-Identifier: MIT */
/*
 * fallow_inspect(): a process's figures, and its usage by space, size class and node. It walks the
 * process's regions, code spaces and snapshots, and asks its page map what is resident.
 */
#include "dump/inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <fallow/numa.h>

#include "base/error.h"
#include "base/files/io.h"
#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/sized.h"
#include "dump/stats_client.h"
#include "malloc/arena.h"

#define WINDOW_SIZE (32 * KIB)
#define SPARSE_PAGES 64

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

struct usage_walk {
	const struct process *process;
	struct usage *usage;
	int pagemap;
	int result;
	struct window descriptors, compact, tags, pages;
	struct gc_leaf *leaves[GC_LEAVES];
	struct gc_block blocks[GC_LEAF_BLOCKS];
};

/* Where bytes are counted. */
struct account {
	enum region_space space;
	size_t class; /* or 0 */
	int node;
};

static void usage_add_bytes(struct usage_bytes *to, struct usage_bytes more)
{
	/* Blocks in thread caches are taken off, and may have been freed since the walk. */
	to->live = (int64_t)(to->live + more.live) < 0 ? 0 : to->live + more.live;
	to->resident += more.resident;
	to->reserved += more.reserved;
}

static void usage_add(const struct usage_walk *walk, struct account account,
		      struct usage_bytes bytes)
{
	struct usage *usage = walk->usage;

	ASSERT(account.space < REGION_SPACE_COUNT && account.class < CLASS_END);
	usage_add_bytes(&usage->total, bytes);
	usage_add_bytes(&usage->spaces[account.space], bytes);
	usage_add_bytes(&usage->classes[account.class], bytes);
	usage_add_bytes(&usage->nodes[size_min((size_t)account.node, NODES_MAX)], bytes);
}

/*
 * Copies part of a table, with zeros for pages that are unmapped or were never touched. Reading those
 * would fault them in, and give the process page tables for them.
 */
static void usage_read_sparse(const struct usage_walk *walk, struct span to, const void *from)
{
	const struct span wanted = { (char *)from, to.size };
	struct span rest = span_around(wanted, geometry_page());
	uint64_t entries[SPARSE_PAGES];

	memset(to.start, 0, to.size);
	while (rest.size) {
		const struct span batch = { rest.start,
					    size_min(rest.size, SPARSE_PAGES * geometry_page()) };
		const uint64_t *entry = entries;

		if (proc_read_pagemap(walk->pagemap, batch, entries))
			return;
		for_each_page(page, batch) {
			const struct span part =
				span_common(wanted, (struct span){ page, geometry_page() });

			if (*entry++ & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED))
				process_read(walk->process,
					     (struct span){ to.start + (part.start - wanted.start),
							    part.size },
					     part.start);
		}
		rest = span_between(span_end(batch), span_end(rest));
	}
}

/* Copies as much of @to as @table has from @at on. */
static void usage_read(const struct usage_walk *walk, struct window *window, struct span table,
		       const void *at, struct span to)
{
	const struct span wanted = span_common(table, (struct span){ (char *)at, to.size });

	ASSERT(to.size <= WINDOW_SIZE);
	memset(to.start, 0, to.size);
	if (span_common(window->covered, wanted).size != wanted.size) {
		window->covered = span_common(table, (struct span){ wanted.start, WINDOW_SIZE });
		usage_read_sparse(walk, (struct span){ window->bytes, window->covered.size },
				  wanted.start);
	}
	if (wanted.size)
		memcpy(to.start, window->bytes + (wanted.start - window->covered.start),
		       wanted.size);
}

static uint64_t usage_resident(struct usage_walk *walk, struct span span)
{
	const uint64_t *entries = (const void *)walk->pages.bytes;
	struct span *covered = &walk->pages.covered;
	uint64_t pages = 0;

	for_each_page(page, span) {
		if (!span_contains(*covered, page)) {
			const long got =
				sys_call(SYS_pread64, walk->pagemap, entries, WINDOW_SIZE,
					 (uintptr_t)page / geometry_page() * sizeof(*entries));

			if (got < (long)sizeof(*entries)) {
				walk->result = got < 0 ? (int)got : -ESRCH;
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

static void usage_span(struct usage_walk *walk, struct account account, struct span span,
		       size_t live)
{
	usage_add(walk, account,
		  (struct usage_bytes){ size_min(live, span.size), usage_resident(walk, span),
					span.size });
}

static int usage_node_of(const struct usage_walk *walk, const struct target *const *target)
{
	const struct target *address;
	int node;

	PROCESS_READ(walk->process, &address, target);
	return PROCESS_READ(walk->process, &node, REMOTE(address, node)) ? NODE_NONE : node;
}

/* In the nursery, all that has been handed out counts until it has been collected. */
static size_t usage_block_live(const struct usage_walk *walk, const char *start)
{
	const size_t index = gc_block_index(start);
	const struct gc_leaf *leaf = walk->leaves[((uintptr_t)start >> GC_LEAF_SHIFT) % GC_LEAVES];
	enum gc_generation generation;
	struct gc_block block;

	if (!leaf || PROCESS_READ(walk->process, &block, &leaf->blocks[index]) || !block.owner ||
	    PROCESS_READ(walk->process, &generation, &leaf->generations[index]))
		return 0;
	return generation >= GC_MIXED && !block.is_huge ?
		       size_max(block.live, span_between(block.span.start, block.swept).size) :
		       block.live;
}

static void usage_region(struct usage_walk *walk, const struct slab *slab, size_t tag, int node)
{
	const struct region *region = &slab->region;
	struct account account = { region->space, 0, node };
	struct span span = region->span;
	size_t live = 0;

	if (region->has_trailer)
		span.size = size_min(region_usable_size(region), span.size);
	if (region->space == REGION_SPACE_MALLOC && tag >= CLASS_LARGE && tag < CLASS_END) {
		account.class = tag;
		live = tag == CLASS_LARGE ? span.size : class_size(tag);
		if (tag != CLASS_LARGE && tag < CLASS_SLAB_END)
			live *= size_excess(slab->capacity, slab->free_count);
	} else if (region->space >= REGION_SPACE_FIRST_PUBLIC) {
		live = usage_block_live(walk, region->span.start);
	}
	usage_span(walk, account, span, live);
	/* A trailer belongs to the space, but to no class. */
	if (region->has_trailer)
		usage_span(walk, (struct account){ region->space, 0, node },
			   span_between(span_end(span), span_end(region->span)), 0);
}

/* A descriptor that is being changed does not name its own address, and its page is passed over. */
static void usage_reservation(struct usage_walk *walk, struct reservation *reservation)
{
	const int node = usage_node_of(walk, REMOTE(reservation->zone, target));
	struct span rest = reservation_span(reservation);

	while (rest.size && rest.size <= REGION_SIZE_MAX && !walk->result) {
		size_t step = size_min(geometry_page(), rest.size);
		struct map_entry entry;
		struct slab slab;
		bool is_compact;

		usage_read(walk, &walk->tags, reservation->tables[RESERVATION_MAP],
			   reservation_entry(reservation, rest.start), SPAN_OF(&entry));
		is_compact = entry.back == MAP_COMPACT;
		usage_read(walk, is_compact ? &walk->compact : &walk->descriptors,
			   reservation->tables[is_compact ? RESERVATION_COMPACT :
							    RESERVATION_DESCRIPTORS],
			   reservation_descriptor(reservation, rest.start, entry), SPAN_OF(&slab));
		if (slab.region.span.start == rest.start && slab.region.span.size >= step &&
		    slab.region.space < REGION_SPACE_COUNT) {
			step = slab.region.span.size = size_min(slab.region.span.size, rest.size);
			if (entry.tag == REGION_TAG_CLEAN)
				usage_add(walk, (struct account){ REGION_SPACE_FREE, 0, node },
					  (struct usage_bytes){ .reserved = step });
			else
				usage_region(walk, &slab, entry.tag, node);
		}
		rest = span_between(rest.start + step, span_end(rest));
	}
}

static void usage_caches(const struct usage_walk *walk)
{
	const struct cache *next;
	struct cache cache;

	PROCESS_READ(walk->process, &next, walk->process->descriptor.caches);
	for (size_t i = 0; next && i < LINKS_MAX && !PROCESS_READ(walk->process, &cache, next);
	     i++, next = cache.next) {
		const int node = usage_node_of(walk, REMOTE(cache.arena, target));

		for (size_t class = CLASS_FIRST; class < CLASS_END; class ++)
			usage_add(walk, (struct account){ REGION_SPACE_MALLOC, class, node },
				  (struct usage_bytes){ .live = -cache_count(&cache, class) *
								class_size(class) });
	}
}

/* Its pages are counted once, though dual mode maps them twice. */
static void usage_code(const struct usage_walk *walk)
{
	const struct fallow_code_space *next;
	struct fallow_code_space space;

	PROCESS_READ(walk->process, &next, walk->process->descriptor.code_spaces);
	for (size_t i = 0; next && i < LINKS_MAX && !PROCESS_READ(walk->process, &space, next);
	     i++, next = space.next)
		usage_add(walk,
			  (struct account){ region_space_of(FALLOW_SPACE_CODE), 0, NODE_NONE },
			  (struct usage_bytes){ space.stats.used_bytes, space.stats.committed_bytes,
						space.stats.range_bytes });
}

static void usage_snapshots(struct usage_walk *walk)
{
	const struct account account = { region_space_of(FALLOW_SPACE_SNAPSHOT), 0, NODE_NONE };

	for (size_t leaf = 0; leaf < GC_LEAVES; leaf++) {
		if (!walk->leaves[leaf])
			continue;
		usage_read_sparse(walk, SPAN_OF(&walk->blocks), walk->leaves[leaf]->blocks);
		for (size_t i = 0; i < GC_LEAF_BLOCKS; i++) {
			const struct gc_block *block = &walk->blocks[i];

			if (block->owner && block->space == FALLOW_SPACE_SNAPSHOT &&
			    block->span.size <= GC_BLOCK_SIZE)
				usage_span(walk, account, block->span, block->span.size);
		}
	}
}

static int usage_all(struct usage_walk *walk)
{
	const struct process *process = walk->process;
	struct gc_leaf **leaves;
	size_t count;

	walk->result = PROCESS_READ(process, &count, process->descriptor.reservation_count);
	if (!PROCESS_READ(process, &leaves, process->descriptor.gc_leaves) && leaves)
		usage_read_sparse(walk, SPAN_OF(&walk->leaves), leaves);
	for (size_t i = 0; i < size_min(count, RESERVATIONS_MAX); i++) {
		struct reservation reservation;

		if (!PROCESS_READ(process, &reservation, &process->descriptor.reservations[i]))
			usage_reservation(walk, &reservation);
	}
	usage_caches(walk);
	usage_code(walk);
	if (leaves)
		usage_snapshots(walk);
	return walk->result;
}

/*
 * @usage is zeros. The walk's own memory is a mapping, so that a process that looks at itself does
 * not count it.
 */
static int usage_fill(struct usage *usage, const struct process *process)
{
	struct span mapping = { .size = align_up(sizeof(struct usage_walk), geometry_page()) };
	int result = sys_map(&mapping, SYS_PLACE_ANYWHERE);
	struct usage_walk *walk = (struct usage_walk *)(void *)mapping.start;

	if (result)
		return result;
	walk->process = process;
	walk->usage = usage;
	walk->pagemap = process_open_file(process, "pagemap");
	result = walk->pagemap < 0 ? walk->pagemap : usage_all(walk);
	io_close(walk->pagemap);
	dispose(mapping);
	return result;
}

static int inspection_read(struct inspection *inspection, const struct process *process)
{
	struct fallow_stats *stats = &inspection->stats;
	struct pager_status status;
	struct pool accounts;
	int result;

	memset(inspection, 0, sizeof(*inspection));
	inspection->usage_result = usage_fill(&inspection->usage, process);
	if ((result = PROCESS_READ(process, &inspection->counters, process->descriptor.counters)) ||
	    (result = PROCESS_READ(process, &accounts, process->descriptor.pool)) ||
	    (result = PROCESS_READ(process, &stats->reserved_bytes,
				   process->descriptor.mapped_bytes)) ||
	    (result = PROCESS_READ(process, &status, process->descriptor.pager)))
		return result;
	stats->pager_mode = status.mode;
	stats->live_bytes = inspection->usage.spaces[REGION_SPACE_MALLOC].live;
	stats->used_bytes = accounts.used;
	stats->peak_used_bytes = accounts.peak_used;
	stats->idle_bytes = size_excess(accounts.footprint, accounts.used);
	counters_export(&inspection->counters, stats);
	process_read_constant(process, SPAN_OF(&stats->pager_reason), status.reason);
	result = proc_read_sizes(process->reader, &inspection->sizes);
	if (!inspection->usage_result)
		inspection->usage_result = result;
	return 0;
}

int inspection_take(struct inspection *inspection, const struct process *process)
{
	const int result =
		process->through_server ?
			stats_client_fetch(process->pid, STATS_INSPECTION, SPAN_OF(inspection)) :
			inspection_read(inspection, process);
	struct fallow_stats *stats = &inspection->stats;
	char *reason = stats->pager_reason;
	size_t length = 0;

	if (result)
		return result;
	inspection->usage_result = stats_client_errno(inspection->usage_result);
	stats->size = sizeof(*stats);
	if (stats->pager_mode > FALLOW_PAGER_FAULTS)
		stats->pager_mode = FALLOW_PAGER_OFF;
	/* It is another user's text, and may be bound for root's terminal. */
	while (length < sizeof(stats->pager_reason) - 1 && reason[length] >= ' ' &&
	       reason[length] <= '~')
		length++;
	memset(reason + length, 0, sizeof(stats->pager_reason) - length);
	return 0;
}

static void inspect_list_row(const struct listing *listing, enum fallow_usage_kind kind,
			     const char *name, struct usage_bytes bytes)
{
	if (bytes.reserved || kind == FALLOW_USAGE_TOTAL)
		listing->visit(&(struct fallow_usage){ sizeof(struct fallow_usage), kind, name,
						       bytes.live, bytes.resident, bytes.reserved },
			       listing->data);
}

/* On a machine with one node, memory that is meant for none is on that one. */
static void inspect_list_nodes(const struct listing *listing, const struct usage *usage)
{
	const int first = fallow_numa_next_node(-1);
	char name[16];

	if (fallow_numa_next_node(first) < 0) {
		(void)snprintf(name, sizeof(name), "%d", first);
		inspect_list_row(listing, FALLOW_USAGE_NODE, name, usage->total);
		return;
	}
	for (int node = 0; node < NODES_MAX; node++) {
		(void)snprintf(name, sizeof(name), "%d", node);
		inspect_list_row(listing, FALLOW_USAGE_NODE, name, usage->nodes[node]);
	}
	inspect_list_row(listing, FALLOW_USAGE_NODE, "spread", usage->nodes[NODES_MAX]);
}

void inspection_list(const struct inspection *inspection, const struct listing *listing)
{
	const struct usage *usage = &inspection->usage;
	const struct proc_sizes sizes = inspection->sizes;
	char name[24];

	inspect_list_row(listing, FALLOW_USAGE_TOTAL, "process",
			 (struct usage_bytes){ usage->total.live, sizes.resident, sizes.mapped });
	inspect_list_row(listing, FALLOW_USAGE_TOTAL, "fallow", usage->total);
	space_for_each(space)
		inspect_list_row(listing, FALLOW_USAGE_SPACE, fallow_space_name(space),
				 usage->spaces[region_space_of(space)]);
	inspect_list_row(listing, FALLOW_USAGE_SPACE, "metadata",
			 usage->spaces[REGION_SPACE_METADATA]);
	inspect_list_row(listing, FALLOW_USAGE_SPACE, "free", usage->spaces[REGION_SPACE_FREE]);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		(void)snprintf(name, sizeof(name), "%zu", class_size(class));
		inspect_list_row(listing, FALLOW_USAGE_SIZE_CLASS, name, usage->classes[class]);
	}
	inspect_list_row(listing, FALLOW_USAGE_SIZE_CLASS, "large", usage->classes[CLASS_LARGE]);
	inspect_list_nodes(listing, usage);
}

int fallow_inspect(pid_t pid, struct fallow_stats *stats,
		   void (*visit)(const struct fallow_usage *usage, void *data), void *data,
		   struct fallow_error *error)
{
	struct inspection *inspection;
	struct process process;
	int result = process_open(&process, pid, error);

	if (result)
		return result;
	inspection = malloc(sizeof(*inspection));
	result = inspection ? inspection_take(inspection, &process) : -ENOMEM;
	if (result || (result = inspection->usage_result))
		result = process_blame(&process, result, error);
	else if (stats && sized_copy_out(&stats->size, &inspection->stats.size))
		result = error_set(error, -EINVAL,
				   "the size of struct fallow_stats has not been set");
	else if (visit)
		inspection_list(inspection, &(struct listing){ visit, data });
	free(inspection);
	process_close(&process);
	return result;
}
