/* SPDX-License-Identifier: MIT */
/*
 * Follows large blocks that may be being written in order.
 *
 * A huge page cannot say how much of it was used, so a block is laid out as it is written in
 * alternating probes and windows. A probe is one unit left on small pages. Once its head proves
 * dense, the window after it is filled with huge pages, and the next probe lies past that. A window
 * is a fraction of what has been proved so far, which bounds the waste when the writing stops.
 *
 * The pager polls a probe in every mode. Registering it to hear of its first fault is slower, and
 * the kernel refuses some accesses to a registered page, such as ptrace's, rather than wait.
 */
#include "uffd/follow.h"

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "uffd/node_worker.h"
#include "uffd/residency.h"

#define FOLLOWED_MAX 64

/* A block that has grown is most likely a vector, whose end will never be written. */
#define WINDOW_SHARE 6
#define WINDOW_SHARE_GROWN 16
#define WINDOW_MAX (128 * MIB)

/* Blocks that were written to their end count as proof for the next one, up to this much. */
#define TRUST_MAX (64 * MIB)

/* Polls thin out in proportion to the time since the last progress, and then stop. */
#define POLL_SHARE 8
#define POLL_MIN (50 * MICROSECOND)
#define PATIENCE (2 * SECOND)

struct follow {
	struct span units; /* empty if this slot is free */
	const struct target *target;
	char *probe;
	size_t proved;	/* bytes taken to be dense before the probe */
	size_t share;	/* a window may be that divided by this */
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
	struct follow slots[FOLLOWED_MAX];
} followed;

static struct span follow_probe(const struct follow *follow)
{
	return (struct span){ follow->probe, geometry_unit() };
}

/* The first head is long, so that filling a buffer's first pages earns it nothing. */
static size_t follow_head_size(const struct follow *follow)
{
	return follow->first_probe ? geometry_unit() / 4 * 3 : geometry_unit() / 16;
}

void follow_init(bool huge_pages)
{
	followed.huge_pages = huge_pages;
	followed.trust = 0;
	for (size_t i = 0; i < FOLLOWED_MAX; i++)
		followed.slots[i].units.size = 0;
}

/* Counts the window as wasted if the writer never reached the probe: it stopped somewhere there. */
static void follow_abandon(struct follow *follow)
{
	if (!follow->written)
		counter_add(COUNTER_PAGER_WASTED_BYTES, follow->window);
	follow->units.size = 0;
}

static void follow_hand_back(struct follow *follow)
{
	follow_abandon(follow);
	counter_add(COUNTER_PAGER_SPARSE_BLOCKS, 1);
	followed.trust = 0;
}

static void follow_move_probe(struct follow *follow, char *probe, uint64_t now)
{
	follow->probe = probe;
	follow->written = 0;
	follow->window = 0;
	follow->progress_time = now;
	follow->next_look = now;
}

static struct follow *follow_take_slot(void)
{
	for (size_t i = 0; i < FOLLOWED_MAX; i++) {
		if (!followed.slots[i].units.size)
			return &followed.slots[i];
	}
	return &followed.slots[followed.next_victim++ % FOLLOWED_MAX];
}

void follow_add(const struct request *request)
{
	const size_t written_before = request->written_before;
	struct follow *follow = follow_take_slot();

	if (follow->units.size)
		follow_abandon(follow);
	follow->units = request->span;
	follow->target = request->target;
	follow->proved = size_max(written_before, followed.trust);
	follow->share = written_before ? WINDOW_SHARE_GROWN : WINDOW_SHARE;
	follow->first_probe = true;
	follow_move_probe(follow, request->span.start, clock_now());
}

void follow_forget(struct span span)
{
	for (size_t i = 0; i < FOLLOWED_MAX; i++) {
		if (followed.slots[i].units.size && span_overlaps(followed.slots[i].units, span))
			follow_abandon(&followed.slots[i]);
	}
}

/* Whether the program has written the whole probe and gone on into the next unit. */
static bool follow_is_overtaken(const struct follow *follow, const struct residency *probe)
{
	struct span next = { follow->probe + geometry_unit(), geometry_page() };
	struct residency residency;

	return residency_is_dense(probe->written, geometry_unit()) &&
	       span_contains(follow->units, next.start) && !residency_read(next, &residency) &&
	       residency.written;
}

/* Counts everything up to @probe as proved. */
static void follow_advance(struct follow *follow, char *probe, uint64_t now)
{
	follow->proved += (size_t)(probe - follow->probe);
	follow->first_probe = false;
	follow_move_probe(follow, probe, now);
	if (!span_contains(follow->units, probe)) {
		followed.trust = size_min(followed.trust + follow->units.size, TRUST_MAX);
		follow->units.size = 0;
	}
}

static void follow_open_window(struct follow *follow, uint64_t now)
{
	const size_t unit = geometry_unit();
	struct span window = span_between(follow->probe + unit, span_end(follow->units));
	size_t earned = size_min((follow->proved + unit) / follow->share, WINDOW_MAX);
	bool is_filled;

	window.size = size_min(window.size, align_up(earned, unit));
	is_filled = window.size && load_has_room(window.size);
	if (is_filled) {
		const struct request request = { REQUEST_FILL, window, follow->target, -1,
						 .made_at = now };

		/* From the block's start, so that all it has proved stays one mapping. */
		if (followed.huge_pages)
			sys_advise(span_between(follow->units.start, span_end(window)),
				   MADV_HUGEPAGE);
		/* Copying the head into a huge page costs less than the faults that are to come. */
		if (followed.huge_pages && follow->written < unit / 2 &&
		    follow->target->node != NODE_NONE)
			sys_advise(follow_probe(follow), MADV_COLLAPSE);
		node_worker_fill(&request);
	}
	follow_advance(follow, span_end(window), now);
	follow->window = is_filled ? window.size : 0;
}

static void follow_look(struct follow *follow, uint64_t now)
{
	size_t head = follow_head_size(follow);
	struct residency residency;

	if (residency_read(follow_probe(follow), &residency)) {
		follow_hand_back(follow);
		return;
	}
	if (residency.written > follow->written) {
		follow->written = residency.written;
		follow->progress_time = now;
	}

	if (follow_is_overtaken(follow, &residency))
		follow_advance(follow, follow->probe + geometry_unit(), now);
	else if (residency.reach >= head && residency_is_dense(residency.written, residency.reach))
		follow_open_window(follow, now);
	else if (residency.reach >= head || now - follow->progress_time > PATIENCE)
		follow_hand_back(follow);
	else
		follow->next_look = now + POLL_MIN + (now - follow->progress_time) / POLL_SHARE;
}

uint64_t follow_step(void)
{
	uint64_t now = clock_now();
	uint64_t next = NEVER;

	for (size_t i = 0; i < FOLLOWED_MAX; i++) {
		struct follow *follow = &followed.slots[i];

		if (!follow->units.size)
			continue;
		if (follow->next_look <= now)
			follow_look(follow, now);
		if (follow->units.size)
			next = clock_earlier(next, follow->next_look);
	}
	if (FALLOW_CHECKED)
		follow_check();
	return next;
}

void follow_check(void)
{
	REQUIRE(followed.trust <= TRUST_MAX);
	for (const struct follow *follow = followed.slots; follow < followed.slots + FOLLOWED_MAX;
	     follow++) {
		if (!follow->units.size)
			continue;
		REQUIRE(span_contains(follow->units, follow->probe));
		REQUIRE(!((uintptr_t)follow->probe % geometry_unit()));
		REQUIRE(follow->written <= geometry_unit());
		REQUIRE(follow->window <= (size_t)(follow->probe - follow->units.start));
	}
}
