/* SPDX-License-Identifier: MIT */
/* libgc's statistics. A size that the heap may reach counts as free, and never as unmapped. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "libgc/libgc.h"

/* Most of libgc's getters take no lock, so that a callback or a signal handler may call them. */
static struct cells_stats figures_read_unlocked(void)
{
	return libgc.is_started ? fallow_cells_stats() : (struct cells_stats){ 0 };
}

static struct cells_stats figures_read(void)
{
	struct cells_stats figures;

	fallow_cells_lock();
	figures = figures_read_unlocked();
	fallow_cells_unlock();
	return figures;
}

static struct GC_prof_stats_s figures_translate(struct cells_stats figures)
{
	return (struct GC_prof_stats_s){
		.heapsize_full = figures.size,
		.free_bytes_full = size_excess(figures.size, figures.used),
		.bytes_allocd_since_gc = figures.allocated - figures.allocated_before,
		.allocd_bytes_before_gc = figures.allocated_before,
		.non_gc_bytes = GC_non_gc_bytes,
		.gc_no = GC_gc_no,
		.markers_m1 = (GC_word)GC_parallel,
		.bytes_reclaimed_since_gc = figures.reclaimed,
		.reclaimed_bytes_before_gc = figures.reclaimed_in_all - figures.reclaimed,
		.expl_freed_bytes_since_gc = figures.freed,
		.obtained_from_os_bytes = figures.largest,
	};
}

#define FIGURE(name, field)                                              \
	size_t name(void)                                                \
	{                                                                \
		return figures_translate(figures_read_unlocked()).field; \
	}

FIGURE(GC_get_heap_size, heapsize_full)
FIGURE(GC_get_free_bytes, free_bytes_full)
FIGURE(GC_get_unmapped_bytes, unmapped_bytes)
FIGURE(GC_get_bytes_since_gc, bytes_allocd_since_gc)
FIGURE(GC_get_expl_freed_bytes_since_gc, expl_freed_bytes_since_gc)
FIGURE(GC_get_obtained_from_os_bytes, obtained_from_os_bytes)

size_t GC_get_total_bytes(void)
{
	return figures_read_unlocked().allocated;
}

void GC_incr_bytes_allocd(size_t size)
{
	fallow_cells_count(size, 0);
}

void GC_incr_bytes_freed(size_t size)
{
	fallow_cells_count(0, size);
}

size_t GC_get_memory_use(void)
{
	return figures_read().used;
}

void GC_get_heap_usage_safe(GC_word *size, GC_word *free, GC_word *unmapped, GC_word *since,
			    GC_word *total)
{
	const struct GC_prof_stats_s stats = figures_translate(figures_read());
	GC_word *const places[] = { size, free, unmapped, since, total };
	const GC_word values[] = { stats.heapsize_full, stats.free_bytes_full, stats.unmapped_bytes,
				   stats.bytes_allocd_since_gc,
				   stats.bytes_allocd_since_gc + stats.allocd_bytes_before_gc };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (places[i])
			*places[i] = values[i];
	}
}

/* Fields of a later version's read as -1. */
static size_t figures_copy(struct GC_prof_stats_s *place, size_t size, struct cells_stats figures)
{
	const struct GC_prof_stats_s stats = figures_translate(figures);

	memset(place, 0xff, size);
	memcpy(place, &stats, size_min(size, sizeof(stats)));
	return size_min(size, sizeof(stats));
}

size_t GC_get_prof_stats(struct GC_prof_stats_s *place, size_t size)
{
	return figures_copy(place, size, figures_read());
}

size_t GC_get_prof_stats_unsafe(struct GC_prof_stats_s *place, size_t size)
{
	return figures_copy(place, size, figures_read_unlocked());
}

/* Collections are always timed. */
void GC_start_performance_measurement(void)
{
}

unsigned long GC_get_full_gc_total_time(void)
{
	return figures_read_unlocked().full_pauses / MILLISECOND;
}

void GC_dump_named(const char *name)
{
	const struct cells_stats figures = figures_read();

	dprintf(libgc.out,
		"%s: %lu collections, %zu KiB in use, %zu KiB committed, %zu KiB allowed\n",
		name ? name : "Fallow's collected heap", GC_gc_no, figures.used / KIB,
		figures.committed / KIB, figures.size / KIB);
}

void GC_dump(void)
{
	GC_dump_named(NULL);
}

static void figures_print_maps(void)
{
	const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	char text[KIB];

	if (maps < 0) {
		libgc_complain("GC_PRINT_ADDRESS_MAP: cannot open /proc/self/maps: %m");
		return;
	}
	for (ssize_t got; (got = read(maps, text, sizeof(text))) > 0;)
		dprintf(libgc.errors, "%.*s", (int)got, text);
	close(maps);
}

void libgc_log_collection(void)
{
	struct cells_stats figures;

	if (libgc.dumps_regularly)
		GC_dump();
	if (libgc.prints_maps)
		figures_print_maps();
	if (!libgc.logs_collections)
		return;
	figures = figures_read();
	dprintf(libgc.log,
		"fallow: %s collection %lu: %lu us, %zu KiB freed, %zu of %zu KiB live\n",
		figures.kind == FALLOW_COLLECT_YOUNG ? "young" : "full", GC_gc_no,
		figures.pause / MICROSECOND, figures.reclaimed / KIB, figures.live / KIB,
		figures.size / KIB);
}
