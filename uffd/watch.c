/* SPDX-License-Identifier: MIT */
/*
 * Follows large blocks that may be being written in order.
 *
 * A huge page cannot say how much of it was used, so a block is laid out as it is written in
 * alternating probes and windows. A probe is one unit left on small pages. Once its head proves
 * dense, the window after it is filled with huge pages, and the next probe lies past that. A window
 * is a fraction of what has been proved so far, which bounds the waste when the writing stops.
 *
 * The worker polls a probe in every mode. Registering it to hear of its first fault is slower, and
 * the kernel refuses some accesses to a registered page, such as ptrace's, rather than wait.
 */
#include "uffd/watch.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "uffd/crew.h"
#include "uffd/load.h"
#include "uffd/residency.h"

#define WATCHES_MAX 64

/* A block that has grown is most likely a vector, whose end will never be written. */
#define WINDOW_SHARE 6
#define WINDOW_SHARE_GROWN 16
#define WINDOW_MAX (128 * MIB)

/* Blocks that were written to their end vouch for the next one, up to this much. */
#define TRUST_MAX (64 * MIB)

/* Polls thin out in proportion to the time since the last progress, and then stop. */
#define POLL_SHARE 8
#define POLL_MIN (50 * MICROSECOND)
#define PATIENCE (2 * SECOND)

struct watch {
	struct span units; /* empty if this slot is free */
	const struct target *target;
	char *probe;
	size_t proved;	/* bytes taken to be dense before the probe */
	size_t share;	/* of that, which a window may be */
	size_t written; /* bytes of the probe written at the last look */
	size_t window;	/* bytes populated just before the probe */
	uint64_t progress_time;
	uint64_t next_look;
	bool first_probe;
};

static struct {
	bool huge_pages;
	size_t trust;
	size_t next_victim;
	struct watch slots[WATCHES_MAX];
} watches;

static struct span watch_probe(const struct watch *watch)
{
	return (struct span){ watch->probe, geometry_unit() };
}

/* The first head is long, so that filling a buffer's first pages earns it nothing. */
static size_t watch_head_size(const struct watch *watch)
{
	return watch->first_probe ? geometry_unit() / 4 * 3 : geometry_unit() / 16;
}

void watch_init(bool huge_pages)
{
	watches.huge_pages = huge_pages;
	watches.trust = 0;
	for (size_t i = 0; i < WATCHES_MAX; i++)
		watches.slots[i].units.size = 0;
}

static void watch_end(struct watch *watch)
{
	watch->units.size = 0;
}

/* A writer that never reached the probe stopped in the window, and nothing can tell where. */
static void watch_abandon(struct watch *watch)
{
	if (!watch->written)
		counter_add(COUNTER_PAGER_WASTED_BYTES, watch->window);
	watch_end(watch);
}

static void watch_hand_back(struct watch *watch)
{
	watch_abandon(watch);
	counter_add(COUNTER_PAGER_SPARSE_BLOCKS, 1);
	watches.trust = 0;
}

static void watch_move_probe(struct watch *watch, char *probe, uint64_t now)
{
	watch->probe = probe;
	watch->written = 0;
	watch->window = 0;
	watch->progress_time = now;
	watch->next_look = now;
}

static struct watch *watch_take_slot(void)
{
	for (size_t i = 0; i < WATCHES_MAX; i++) {
		if (!watches.slots[i].units.size)
			return &watches.slots[i];
	}
	return &watches.slots[watches.next_victim++ % WATCHES_MAX];
}

void watch_add(const struct request *request)
{
	const size_t written_before = request->written_before;
	struct watch *watch = watch_take_slot();

	if (watch->units.size)
		watch_abandon(watch);
	watch->units = request->span;
	watch->target = request->target;
	watch->proved = size_max(written_before, watches.trust);
	watch->share = written_before ? WINDOW_SHARE_GROWN : WINDOW_SHARE;
	watch->first_probe = true;
	watch_move_probe(watch, request->span.start, clock_now());
}

void watch_forget(struct span span)
{
	for (size_t i = 0; i < WATCHES_MAX; i++) {
		if (watches.slots[i].units.size && span_overlaps(watches.slots[i].units, span))
			watch_abandon(&watches.slots[i]);
	}
}

/* Whether the program has written the whole probe and gone on into the next unit. */
static bool watch_is_overtaken(const struct watch *watch, const struct residency *probe)
{
	struct span next = { watch->probe + geometry_unit(), geometry_page() };
	struct residency residency;

	return residency_is_dense(probe->written, geometry_unit()) &&
	       span_contains(watch->units, next.start) && !residency_read(next, &residency) &&
	       residency.written;
}

/* Counts everything up to @probe as proved. */
static void watch_advance(struct watch *watch, char *probe, uint64_t now)
{
	watch->proved += (size_t)(probe - watch->probe);
	watch->first_probe = false;
	watch_move_probe(watch, probe, now);
	if (!span_contains(watch->units, probe)) {
		watches.trust = size_min(watches.trust + watch->units.size, TRUST_MAX);
		watch_end(watch);
	}
}

static void watch_open_window(struct watch *watch, uint64_t now)
{
	const size_t unit = geometry_unit();
	struct span window = span_between(watch->probe + unit, span_end(watch->units));
	size_t earned = size_min((watch->proved + unit) / watch->share, WINDOW_MAX);
	bool is_filled;

	window.size = size_min(window.size, align_up(earned, unit));
	is_filled = window.size && load_has_room(window.size);
	if (is_filled) {
		const struct request request = request_to_fill(window, watch->target, -1, now);

		/* From the block's start, so that all it has proved stays one mapping. */
		if (watches.huge_pages)
			sys_advise(span_between(watch->units.start, span_end(window)),
				   MADV_HUGEPAGE);
		/* Copying the head into a huge page costs less than the faults that are to come. */
		if (watches.huge_pages && watch->written < unit / 2 &&
		    watch->target->node != NODE_NONE)
			sys_advise(watch_probe(watch), MADV_COLLAPSE);
		crews_fill(&request);
	}
	watch_advance(watch, span_end(window), now);
	watch->window = is_filled ? window.size : 0;
}

static void watch_look(struct watch *watch, uint64_t now)
{
	size_t head = watch_head_size(watch);
	struct residency residency;

	if (residency_read(watch_probe(watch), &residency)) {
		watch_hand_back(watch);
		return;
	}
	if (residency.written > watch->written) {
		watch->written = residency.written;
		watch->progress_time = now;
	}

	if (watch_is_overtaken(watch, &residency))
		watch_advance(watch, watch->probe + geometry_unit(), now);
	else if (residency.reach >= head && residency_is_dense(residency.written, residency.reach))
		watch_open_window(watch, now);
	else if (residency.reach >= head || now - watch->progress_time > PATIENCE)
		watch_hand_back(watch);
	else
		watch->next_look = now + POLL_MIN + (now - watch->progress_time) / POLL_SHARE;
}

uint64_t watch_step(void)
{
	uint64_t now = clock_now();
	uint64_t next = NEVER;

	for (size_t i = 0; i < WATCHES_MAX; i++) {
		struct watch *watch = &watches.slots[i];

		if (!watch->units.size)
			continue;
		if (watch->next_look <= now)
			watch_look(watch, now);
		if (watch->units.size)
			next = clock_earlier(next, watch->next_look);
	}
	return next;
}
