/* SPDX-License-Identifier: MIT */
/* Reads /proc/self/maps by hand, since the C library's parsers use a locale that may be cold. */
#include "cold/scope.h"

#include <fcntl.h>
#include <string.h>

#include "base/files/io.h"
#include "base/kernel/dispose.h"
#include "base/kernel/own.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "cold/presence.h"
#include "region/pool.h"
#include "region/reservation.h"

#define MAPS "/proc/thread-self/maps"

/* A mapping that follows no more than this of inaccessible pages is taken for a stack. */
#define GUARD_MAX (64 * KIB)

/* Of a long mapping that was there at the start, such as a program's static heap, only so much at each end stays. */
#define ENDS_KEPT MIB

/* Enough of a line to tell what kind of mapping it is. */
#define LINE_KEPT 128

enum mapping_kind {
	MAPPING_OTHER,
	MAPPING_GUARD,
	MAPPING_DATA, /* private, anonymous and writable */
};

struct mapping {
	struct span span;
	enum mapping_kind kind;
	bool is_break;
};

bool scope_is_preloaded;

static struct {
	int maps;
	struct span list; /* of the host's mappings, in rising order */
	size_t count;
} scope = { .maps = -EBADF };

static char *scope_parse_address(const char **text)
{
	uintptr_t address = 0;

	for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
		address = 16 * address +
			  (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
	*text += **text != '\0';
	return (char *)address;
}

static struct mapping scope_parse(const char *line)
{
	static const char no_file[] = " 00000000 00:00 0 ";
	char *const start = scope_parse_address(&line);
	struct mapping mapping = { .span = span_between(start, scope_parse_address(&line)) };
	const char *name;

	if (strlen(line) < 4 || strncmp(line + 4, no_file, strlen(no_file)) != 0)
		return mapping;
	name = line + 4 + strlen(no_file);
	name += strspn(name, " ");
	mapping.is_break = strcmp(name, "[heap]") == 0;
	if (*name && !mapping.is_break && strncmp(name, "[anon:", strlen("[anon:")) != 0)
		return mapping;
	if (strncmp(line, "rw-p", 4) == 0)
		mapping.kind = MAPPING_DATA;
	else if (strncmp(line, "---p", 4) == 0 && mapping.span.size <= GUARD_MAX)
		mapping.kind = MAPPING_GUARD;
	return mapping;
}

/* Visits the mappings of data that are no stacks. */
static void scope_read(int maps, void (*visit)(const struct mapping *mapping))
{
	struct mapping before = { 0 };
	char text[4 * KIB], line[LINE_KEPT];
	size_t length = 0;

	sys_call(SYS_lseek, maps, 0L, SEEK_SET);
	for (long got; (got = sys_call(SYS_read, maps, text, sizeof(text))) > 0;) {
		for (long i = 0; i < got; i++) {
			struct mapping mapping;

			line[length] = text[i];
			if (text[i] != '\n') {
				length += length < sizeof(line) - 1;
				continue;
			}
			line[length] = '\0';
			length = 0;
			mapping = scope_parse(line);
			if (mapping.kind == MAPPING_DATA &&
			    (before.kind != MAPPING_GUARD ||
			     span_end(before.span) != mapping.span.start))
				visit(&mapping);
			before = mapping;
		}
	}
}

static void scope_keep(const struct mapping *mapping)
{
	const size_t end = size_min(mapping->span.size, ENDS_KEPT);

	if (mapping->is_break)
		return;
	own_add_for_good((struct span){ mapping->span.start, end });
	if (mapping->span.size > end)
		own_add_for_good((struct span){ span_end(mapping->span) - end, end });
}

void scope_init(void)
{
	const int maps = io_open(MAPS, O_RDONLY);

	if (maps >= 0)
		scope_read(maps, scope_keep);
	else
		own_add_for_good((struct span){ (char *)geometry_page(), PTRDIFF_MAX });
	io_close(maps);
}

int scope_open(void)
{
	if (!scope_is_preloaded || settings.cold_scope == SETTINGS_COLD_MALLOC)
		return 0;
	scope.maps = io_open(MAPS, O_RDONLY);
	return scope.maps < 0 ? scope.maps : 0;
}

void scope_close(void)
{
	dispose(scope.list);
	scope_reset_in_child();
}

void scope_reset_in_child(void)
{
	own_remove(scope.list);
	scope = (typeof(scope)){ .maps = -EBADF };
}

static struct span *scope_listed(size_t index)
{
	return (struct span *)scope.list.start + index;
}

/* The file may repeat addresses, if mappings change between two reads. */
static void scope_list(const struct mapping *mapping)
{
	struct span *const last = scope.count ? scope_listed(scope.count - 1) : NULL;

	if (last && span_end(*last) >= mapping->span.start)
		*last = span_between(last->start, span_end(span_hull(*last, mapping->span)));
	else if (!reservation_of(mapping->span.start) &&
		 !sys_grow(&scope.list, (scope.count + 1) * sizeof(*last)))
		*scope_listed(scope.count++) = mapping->span;
}

void scope_begin_round(void)
{
	scope.count = 0;
	if (scope.maps >= 0)
		scope_read(scope.maps, scope_list);
}

/* The index of the first listed mapping that ends after @address. */
static size_t scope_search(const char *address)
{
	size_t low = 0, high = scope.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (span_end(*scope_listed(middle)) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static char *scope_next_of_host(char *unit)
{
	for (size_t i = scope_search(unit); i < scope.count; i++) {
		const struct span rest = span_common(
			*scope_listed(i), span_between(unit, span_end(*scope_listed(i))));
		char *const page = presence_first_in(rest);

		if (page < span_end(rest))
			return address_down(page, geometry_unit());
	}
	return NULL;
}

char *scope_next_unit(char *unit)
{
	char *next;

	if (reservation_of(unit))
		return unit;
	next = scope_next_of_host(unit);
	reservation_for_each(reservation) {
		if (reservation->base >= unit && reservation_span(reservation).size &&
		    (!next || reservation->base < next))
			next = reservation->base;
	}
	return next;
}

static const struct region *scope_region_at(const struct reservation *reservation, const char *page)
{
	if (!span_contains((struct span){ reservation->base, relaxed_load(&reservation->size) },
			   page) ||
	    reservation_entry(reservation, page)->tag < REGION_TAG_PLAIN)
		return NULL;
	return reservation_region(reservation, page);
}

static bool scope_has_space(enum region_space space)
{
	if (settings.cold_scope == SETTINGS_COLD_MALLOC)
		return space == REGION_SPACE_MALLOC;
	return space >= REGION_SPACE_FIRST_PUBLIC &&
	       space != region_space_of(FALLOW_SPACE_SNAPSHOT) &&
	       space != region_space_of(FALLOW_SPACE_CODE);
}

static bool scope_survey_pool(const struct reservation *reservation, char *start, char **cursor,
			      struct scope_unit *found)
{
	const struct span unit = { start, geometry_unit() };
	const struct region *region;

	if (!lock_try(&pool.lock))
		return false;
	pagesets_add(&found->area, start, unit);
	region = scope_region_at(reservation, *cursor);
	for (char *at = unit.start; at < span_end(unit);) {
		if (!region || !span_contains(region->span, at))
			region = scope_region_at(reservation, at);
		if (!region || !span_contains(region->span, at)) {
			at += geometry_page();
			continue;
		}
		if (scope_has_space(region->space))
			pagesets_add(&found->pages, start, region->span);
		*cursor = region->span.start;
		at = span_end(region->span);
	}
	lock_release(&pool.lock);
	return true;
}

void scope_exclude_own(struct pagesets *area, char *unit)
{
	if (reservation_of(unit))
		return;
	for (struct span own = { unit, 0 };
	     (own = own_first_in(span_between(span_end(own), unit + geometry_unit()))).size;)
		pagesets_remove(area, unit, span_around(own, geometry_page()));
}

bool scope_survey(char *unit, char **cursor, struct scope_unit *found)
{
	const struct reservation *reservation = reservation_of(unit);

	*found = (struct scope_unit){ 0 };
	if (reservation)
		return scope_survey_pool(reservation, unit, cursor, found);
	for (size_t i = scope_search(unit);
	     i < scope.count && scope_listed(i)->start < unit + geometry_unit(); i++)
		pagesets_add(&found->area, unit, *scope_listed(i));
	scope_exclude_own(&found->area, unit);
	found->pages = found->area;
	return true;
}
