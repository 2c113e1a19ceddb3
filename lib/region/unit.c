/* SPDX-License-Identifier: MIT */
/* What the kernel has been told about each unit of a reservation. */
#include "region/unit.h"

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "region/zone.h"

#define ADVICE_CHANGES_MAX 32

size_t unit_mapped_bytes;

static struct unit *unit_in(const struct reservation *reservation, const char *address)
{
	return (struct unit *)reservation->tables[RESERVATION_UNITS].start +
	       (size_t)(address - reservation->base) / geometry_unit();
}

struct unit *unit_at(const char *address)
{
	return unit_in(reservation_of(address), address);
}

/* Consecutive units, and their records. */
struct unit_run {
	struct reservation *reservation;
	struct span span;
	struct unit *first;
	size_t count;
};

static struct unit_run unit_run_under(struct span span)
{
	const struct span units = span_around(span, geometry_unit());
	struct reservation *reservation = reservation_of(units.start);

	return (struct unit_run){ reservation, units, unit_in(reservation, units.start),
				  units.size / geometry_unit() };
}

/* Takes from the front of @rest the first run of units that pass @test. False if there is none. */
static bool unit_run_next(struct unit_run *rest, bool (*test)(const struct unit *unit),
			  struct unit_run *run)
{
	size_t start = 0, end;

	while (start < rest->count && !test(&rest->first[start]))
		start++;
	for (end = start; end < rest->count && test(&rest->first[end]);)
		end++;
	*run = (struct unit_run){
		rest->reservation,
		{ rest->span.start + start * geometry_unit(), (end - start) * geometry_unit() },
		rest->first + start,
		end - start,
	};
	*rest = (struct unit_run){ rest->reservation,
				   span_between(span_end(run->span), span_end(rest->span)),
				   rest->first + end, rest->count - end };
	return run->count;
}

static bool unit_test_mapped(const struct unit *unit)
{
	return unit->mapped;
}

static bool unit_test_unmapped(const struct unit *unit)
{
	return !unit->mapped;
}

static bool unit_test_lacks_notes(const struct unit *unit)
{
	return unit->lacks_notes;
}

static bool unit_test_has_notes(const struct unit *unit)
{
	return !unit->lacks_notes;
}

static bool unit_test_touched(const struct unit *unit)
{
	return unit->mapped && unit->touched;
}

static bool unit_test_maybe_huge(const struct unit *unit)
{
	return unit->maybe_huge || unit->advice != UNIT_ADVICE_SMALL;
}

static bool unit_test_not_small(const struct unit *unit)
{
	return unit->mapped && unit->advice != UNIT_ADVICE_SMALL;
}

static bool unit_test_not_huge(const struct unit *unit)
{
	return unit->mapped && unit->advice != UNIT_ADVICE_HUGE;
}

static struct span unit_run_mapping(const struct unit_run *run)
{
	return reservation_cut_tail(run->reservation, run->span);
}

static int unit_tell_kernel(struct span span, enum unit_advice advice)
{
	return sys_advise(span, advice == UNIT_ADVICE_HUGE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static void unit_run_advise(const struct unit_run *run, enum unit_advice advice)
{
	const int error = unit_tell_kernel(unit_run_mapping(run), advice);

	/* EINVAL is a kernel without huge pages, which is not worth asking again. */
	for (size_t i = 0; i < run->count; i++)
		run->first[i].advice = error && error != -EINVAL ? UNIT_ADVICE_UNKNOWN : advice;
}

/* A loan is the borrower's to end. */
static void unit_reset(struct unit *unit, bool mapped)
{
	unit->advice = UNIT_ADVICE_UNKNOWN;
	unit->mapped = mapped;
	unit->touched = unit->maybe_huge = false;
}

void unit_adopt(struct reservation *reservation, struct span units)
{
	const struct unit_run run = { reservation, units, unit_in(reservation, units.start),
				      units.size / geometry_unit() };
	bool after_huge =
		units.start != reservation->base && run.first[-1].advice == UNIT_ADVICE_HUGE;
	const struct span mapped = unit_run_mapping(&run);

	unit_mapped_bytes -= run.first[run.count - 1].mapped ? 0 : units.size - mapped.size;
	for (size_t i = 0; i < run.count; i++) {
		unit_mapped_bytes += run.first[i].mapped ? 0 : geometry_unit();
		unit_reset(&run.first[i], true);
	}
	target_bind(reservation->zone->target, mapped);
	/* A piece that is first touched while apart from its neighbour can never merge with it. */
	unit_run_advise(&run, after_huge ? UNIT_ADVICE_HUGE : UNIT_ADVICE_SMALL);
}

void unit_adopt_part(const struct reservation *reservation, struct span part)
{
	unit_mapped_bytes += part.size;
	target_bind(reservation->zone->target, part);
	unit_tell_kernel(part, unit_in(reservation, part.start)->advice);
}

void unit_disown(struct span units)
{
	const struct unit_run run = unit_run_under(units);
	const size_t tail = run.span.size - unit_run_mapping(&run).size;

	/* The last unit will come back whole. */
	if (tail)
		run.reservation->unmapped_tail = 0;
	unit_mapped_bytes += tail;
	for (size_t i = 0; i < run.count; i++) {
		unit_mapped_bytes -= run.first[i].mapped ? geometry_unit() : 0;
		unit_reset(&run.first[i], false);
	}
}

/* The neighbours' notes come too: what is left of the extent that @units are taken from ends there. */
static int unit_map_notes(struct span units)
{
	struct reservation *reservation = reservation_of(units.start);
	struct unit_run run, rest = unit_run_under(span_common(span_widen(units, geometry_unit()),
							       reservation_span(reservation)));

	while (unit_run_next(&rest, unit_test_lacks_notes, &run)) {
		struct span notes = reservation_notes_of(run.span);
		const int error = sys_map(&notes, SYS_PLACE_VACANT);

		if (error)
			return error;
		target_bind(reservation->zone->target, notes);
		sys_advise(notes, MADV_NOHUGEPAGE);
		for (size_t i = 0; i < run.count; i++)
			run.first[i].lacks_notes = false;
	}
	return 0;
}

void unit_unmap_notes(struct span units)
{
	struct unit_run rest, run;

	if (units.size <= 2 * geometry_unit())
		return;
	rest = unit_run_under(
		span_between(units.start + geometry_unit(), span_end(units) - geometry_unit()));
	while (unit_run_next(&rest, unit_test_has_notes, &run)) {
		const struct span notes = reservation_notes_of(run.span);

		ASSERT(span_inside(notes, geometry_page()).size == notes.size);
		if (sys_unmap(notes))
			return;
		for (size_t i = 0; i < run.count; i++) {
			ASSERT(!run.first[i].mapped);
			run.first[i].lacks_notes = true;
		}
	}
}

int unit_map(struct span span)
{
	struct unit_run rest = unit_run_under(span), run;

	while (unit_run_next(&rest, unit_test_unmapped, &run)) {
		int error = unit_map_notes(run.span);

		if (!error)
			error = sys_map(&run.span, SYS_PLACE_VACANT);
		if (error)
			return error;
		unit_adopt(run.reservation, run.span);
	}
	return reservation_map_past(rest.reservation, span_end(span));
}

int unit_unmap(struct span units)
{
	struct unit_run rest = unit_run_under(units), run;

	while (unit_run_next(&rest, unit_test_mapped, &run)) {
		int error = sys_unmap(unit_run_mapping(&run));

		if (error)
			return error;
		unit_disown(run.span);
	}
	return 0;
}

bool unit_is_mapped(const char *address)
{
	struct reservation *reservation = reservation_of(address);

	return unit_in(reservation, address)->mapped &&
	       span_contains(reservation_cut_tail(reservation, reservation_span(reservation)),
			     address);
}

void unit_advise(struct span span, enum unit_advice advice)
{
	struct unit_run rest = unit_run_under(span), run;

	while (unit_run_next(
		&rest, advice == UNIT_ADVICE_HUGE ? unit_test_not_huge : unit_test_not_small, &run))
		unit_run_advise(&run, advice);
}

void unit_advise_anew(struct span span, enum unit_advice advice)
{
	struct unit_run rest = unit_run_under(span), run;

	while (unit_run_next(&rest, unit_test_mapped, &run))
		unit_run_advise(&run, advice);
}

bool unit_has_advice(const char *address, enum unit_advice advice)
{
	return unit_at(address)->advice == advice;
}

void unit_note_use(struct span span)
{
	struct unit_run run = unit_run_under(span);

	for (size_t i = 0; i < run.count; i++) {
		run.first[i].touched = true;
		run.first[i].maybe_huge |= run.first[i].advice != UNIT_ADVICE_SMALL;
	}
}

void unit_note_unknown(struct span span)
{
	struct unit_run run = unit_run_under(span);

	for (size_t i = 0; i < run.count; i++)
		run.first[i].advice = UNIT_ADVICE_UNKNOWN;
	unit_note_use(span);
}

bool unit_any_may_be_huge(struct span span)
{
	struct unit_run rest = unit_run_under(span), run;

	return unit_run_next(&rest, unit_test_maybe_huge, &run);
}

bool unit_take_maybe_huge(const char *address)
{
	struct unit *unit = unit_at(address);
	bool maybe_huge = unit->maybe_huge;

	unit->maybe_huge = false;
	return maybe_huge;
}

void unit_renew(struct span units)
{
	struct unit_run rest = unit_run_under(units), run;

	while (unit_run_next(&rest, unit_test_touched, &run)) {
		struct span mapped = unit_run_mapping(&run);

		if (!sys_map(&mapped, SYS_PLACE_OVER))
			unit_adopt(run.reservation, run.span);
		else if (!sys_is_mapped(mapped))
			unit_disown(run.span);
	}
}

void unit_merge_mappings(void)
{
	struct reservation *reservation;

	reservation_for_each(reservation) {
		struct span whole = reservation_span(reservation);
		struct unit_run rest, run;
		size_t changes = 0;

		if (!whole.size || reservation->retired)
			continue;
		for (rest = unit_run_under(whole); unit_run_next(&rest, unit_test_not_small, &run);)
			changes += 2;
		if (changes > ADVICE_CHANGES_MAX)
			unit_advise(whole, UNIT_ADVICE_SMALL);
	}
}
