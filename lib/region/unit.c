/* SPDX-License-Identifier: MIT */
/* Keeps each unit's state in step with the kernel's, with one system call for each run of units. */
#include "region/unit.h"

#include "base/kernel/sys.h"

#define ADVICE_CHANGES_MAX 32

/* The bits of a unit's state. The lowest two are its enum unit_advice, or 0 if that is unknown. */
enum unit_state {
	UNIT_ADVICE = UNIT_ADVICE_SMALL | UNIT_ADVICE_HUGE,
	UNIT_MAPPED = 4,
	UNIT_TOUCHED = 8, /* may have a page table, which would shut out a huge page */
	UNIT_MAYBE_HUGE = 16,
	UNIT_LACKS_DESCRIPTORS = 32, /* they are unmapped, as are this unit and both neighbours */
	UNIT_OF_MAPPING = UNIT_ADVICE | UNIT_MAPPED | UNIT_TOUCHED | UNIT_MAYBE_HUGE,
};

/* Consecutive units, and their records. */
struct unit_run {
	struct reservation *reservation;
	struct span span;
	struct unit *first;
	size_t count;
};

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

static struct unit_run unit_run_in(struct reservation *reservation, struct span units)
{
	lock_assert_held(&pool.lock);
	ASSERT(span_inside(units, geometry_unit()).size == units.size);
	return (struct unit_run){ reservation, units, unit_in(reservation, units.start),
				  units.size / geometry_unit() };
}

static struct unit_run unit_run_under(struct span span)
{
	return unit_run_in(reservation_of(span.start), span_around(span, geometry_unit()));
}

/* Takes from @rest the first run of units with all bits of @set and none of @clear, if any. */
static bool unit_run_next(struct unit_run *rest, unsigned int set, unsigned int clear,
			  struct unit_run *run)
{
	size_t start = 0, end;

	while (start < rest->count && (rest->first[start].state & (set | clear)) != set)
		start++;
	for (end = start; end < rest->count && (rest->first[end].state & (set | clear)) == set;)
		end++;
	*run = unit_run_in(rest->reservation,
			   (struct span){ rest->span.start + start * geometry_unit(),
					  (end - start) * geometry_unit() });
	*rest = unit_run_in(rest->reservation,
			    span_between(span_end(run->span), span_end(rest->span)));
	return run->count;
}

#define unit_for_each_run(run, whole, set, clear) \
	for (struct unit_run rest = (whole), run; unit_run_next(&rest, set, clear, &(run));)

static void unit_run_change(const struct unit_run *run, unsigned int set, unsigned int clear)
{
	for (size_t i = 0; i < run->count; i++)
		run->first[i].state = (uint8_t)((run->first[i].state & ~clear) | set);
}

static struct span unit_run_mapping(const struct unit_run *run)
{
	return reservation_cut_tail(run->reservation, run->span);
}

static int unit_tell_kernel(struct span span, unsigned int state)
{
	return sys_advise(span, state & UNIT_ADVICE_HUGE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static void unit_run_advise(const struct unit_run *run, enum unit_advice advice)
{
	const int error = unit_tell_kernel(unit_run_mapping(run), advice);

	/* EINVAL is a kernel without huge pages, which is not worth asking again. */
	unit_run_change(run, error && error != -EINVAL ? 0 : advice, UNIT_ADVICE);
}

void unit_note_mapped(struct reservation *reservation, struct span units)
{
	const struct unit_run run = unit_run_in(reservation, units);
	const bool after_huge =
		units.start != reservation->base && (run.first[-1].state & UNIT_ADVICE_HUGE);
	const struct span mapped = unit_run_mapping(&run);

	if (!(run.first[run.count - 1].state & UNIT_MAPPED))
		unit_mapped_bytes -= units.size - mapped.size;
	for (size_t i = 0; i < run.count; i++)
		unit_mapped_bytes += run.first[i].state & UNIT_MAPPED ? 0 : geometry_unit();
	unit_run_change(&run, UNIT_MAPPED, UNIT_OF_MAPPING);
	target_bind(reservation->zone->target, mapped);
	/* A mapping first touched while apart from its neighbour can never merge with it. */
	unit_run_advise(&run, after_huge ? UNIT_ADVICE_HUGE : UNIT_ADVICE_SMALL);
}

void unit_note_unmapped(struct span units)
{
	const struct unit_run run = unit_run_under(units);
	const size_t tail = run.span.size - unit_run_mapping(&run).size;

	/* The last unit will be mapped whole when it is next needed. */
	if (tail)
		run.reservation->unmapped_tail = 0;
	unit_mapped_bytes += tail;
	for (size_t i = 0; i < run.count; i++)
		unit_mapped_bytes -= run.first[i].state & UNIT_MAPPED ? geometry_unit() : 0;
	unit_run_change(&run, 0, UNIT_OF_MAPPING);
}

/* Maps enough of the unmapped tail, if there is one, for the rest to begin past @end. */
static int unit_map_tail(struct reservation *reservation, char *end)
{
	char *const limit = span_end(reservation_span(reservation));
	const struct span tail = span_between(limit - reservation->unmapped_tail, limit);
	struct span more = span_common(
		tail, span_between(tail.start, address_up(end + 1, RESERVATION_TAIL_STEP)));
	const int error = more.size ? sys_map(&more, SYS_PLACE_VACANT) : 0;

	if (error || !more.size)
		return error;
	reservation->unmapped_tail -= more.size;
	unit_mapped_bytes += more.size;
	target_bind(reservation->zone->target, more);
	unit_tell_kernel(more, unit_in(reservation, more.start)->state);
	return 0;
}

int unit_extend(struct reservation *reservation, size_t size, struct span *added)
{
	const struct span old = reservation_span(reservation);
	int error;

	if (reservation->retired || size > reservation->capacity - old.size)
		return -EEXIST;
	*added = (struct span){ span_end(old), size };
	error = unit_map_tail(reservation, span_end(old));
	if (!error)
		error = reservation_extend(reservation, size,
					   unit_has_advice(span_end(old) - 1, UNIT_ADVICE_HUGE));
	/* A mapping of the host's lies in the way, so the reservation will never reach further. */
	if (error == -EEXIST)
		reservation->capacity = old.size;
	if (!error)
		unit_note_mapped(reservation, *added);
	return error;
}

int unit_grow(struct zone *zone, size_t size, struct span *added)
{
	int error = zone->newest ? unit_extend(zone->newest, size, added) : -EEXIST;

	if (error != -EEXIST)
		return error;
	error = reservation_create(zone, size);
	if (error)
		return error;
	*added = reservation_span(zone->newest);
	unit_note_mapped(zone->newest, *added);
	return 0;
}

/* Maps the neighbours' too, since the rest of the extent that held @units will end there. */
static int unit_map_descriptors(struct reservation *reservation, struct span units)
{
	const struct span near =
		span_common(span_widen(units, geometry_unit()), reservation_span(reservation));

	unit_for_each_run(run, unit_run_in(reservation, near), UNIT_LACKS_DESCRIPTORS, 0) {
		struct span table = reservation_descriptors_of(run.span);
		const int error = sys_map(&table, SYS_PLACE_VACANT);

		if (error)
			return error;
		target_bind(reservation->zone->target, table);
		sys_advise(table, MADV_NOHUGEPAGE);
		unit_run_change(&run, 0, UNIT_LACKS_DESCRIPTORS);
	}
	return 0;
}

void unit_unmap_descriptors(struct span units)
{
	const struct span inner =
		span_between(units.start + geometry_unit(), span_end(units) - geometry_unit());

	if (!inner.size)
		return;
	unit_for_each_run(run, unit_run_under(inner), 0, UNIT_LACKS_DESCRIPTORS) {
		const struct span table = reservation_descriptors_of(run.span);

		ASSERT(span_inside(table, geometry_page()).size == table.size);
		for (size_t i = 0; i < run.count; i++)
			ASSERT(!(run.first[i].state & UNIT_MAPPED));
		if (sys_unmap(table))
			return;
		unit_run_change(&run, UNIT_LACKS_DESCRIPTORS, 0);
	}
}

int unit_map(struct span span)
{
	const struct unit_run units = unit_run_under(span);

	unit_for_each_run(run, units, 0, UNIT_MAPPED) {
		int error = unit_map_descriptors(run.reservation, run.span);

		if (!error)
			error = sys_map(&run.span, SYS_PLACE_VACANT);
		if (error)
			return error;
		unit_note_mapped(run.reservation, run.span);
	}
	return unit_map_tail(units.reservation, span_end(span));
}

int unit_unmap(struct span units)
{
	unit_for_each_run(run, unit_run_in(reservation_of(units.start), units), UNIT_MAPPED, 0) {
		const int error = sys_unmap(unit_run_mapping(&run));

		if (error)
			return error;
		unit_note_unmapped(run.span);
	}
	return 0;
}

bool unit_is_mapped(const char *address)
{
	const struct unit_run run = unit_run_under((struct span){ (char *)address, 1 });

	return (run.first->state & UNIT_MAPPED) && span_contains(unit_run_mapping(&run), address);
}

void unit_advise(struct span span, enum unit_advice advice)
{
	unit_for_each_run(run, unit_run_under(span), UNIT_MAPPED, advice)
		unit_run_advise(&run, advice);
}

void unit_advise_anew(struct span span, enum unit_advice advice)
{
	unit_for_each_run(run, unit_run_under(span), UNIT_MAPPED, 0)
		unit_run_advise(&run, advice);
}

bool unit_has_advice(const char *address, enum unit_advice advice)
{
	lock_assert_held(&pool.lock);
	return unit_at(address)->state & advice;
}

void unit_note_use(struct span span)
{
	const struct unit_run run = unit_run_under(span);

	for (struct unit *unit = run.first; unit < run.first + run.count; unit++)
		unit->state |= unit->state & UNIT_ADVICE_SMALL ? UNIT_TOUCHED :
								 UNIT_TOUCHED | UNIT_MAYBE_HUGE;
}

void unit_note_unknown(struct span span)
{
	const struct unit_run run = unit_run_under(span);

	unit_run_change(&run, UNIT_TOUCHED | UNIT_MAYBE_HUGE, UNIT_ADVICE);
}

bool unit_any_may_be_huge(struct span span)
{
	struct unit_run rest = unit_run_under(span), small;
	const size_t count = rest.count;

	return !unit_run_next(&rest, UNIT_ADVICE_SMALL, UNIT_MAYBE_HUGE, &small) ||
	       small.count < count;
}

bool unit_take_maybe_huge(const char *address)
{
	struct unit *unit = unit_at(address);
	const bool maybe_huge = unit->state & UNIT_MAYBE_HUGE;

	lock_assert_held(&pool.lock);
	unit->state &= (uint8_t)~UNIT_MAYBE_HUGE;
	return maybe_huge;
}

void unit_renew(struct span units)
{
	unit_for_each_run(run, unit_run_in(reservation_of(units.start), units),
			  UNIT_MAPPED | UNIT_TOUCHED, 0) {
		struct span mapped = unit_run_mapping(&run);

		if (!sys_map(&mapped, SYS_PLACE_OVER))
			unit_note_mapped(run.reservation, run.span);
		else if (!sys_is_mapped(mapped))
			unit_note_unmapped(run.span);
	}
}

void unit_merge_mappings(void)
{
	reservation_for_each(reservation) {
		const struct span whole = reservation_span(reservation);
		size_t changes = 0;

		if (reservation->retired)
			continue;
		unit_for_each_run(run, unit_run_in(reservation, whole), UNIT_MAPPED,
				  UNIT_ADVICE_SMALL)
			changes += 2;
		if (changes > ADVICE_CHANGES_MAX)
			unit_advise(whole, UNIT_ADVICE_SMALL);
	}
}
