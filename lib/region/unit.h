/* SPDX-License-Identifier: MIT */
/*
 * Maps, unmaps and advises the units of a reservation, and records what the kernel has been told of
 * each. Mappings are only ever split between units, which bounds their number.
 */
#ifndef FALLOW_REGION_UNIT_H
#define FALLOW_REGION_UNIT_H

#include "region/reservation.h"

enum unit_advice {
	UNIT_ADVICE_SMALL = 1, /* MADV_NOHUGEPAGE */
	UNIT_ADVICE_HUGE = 2,
};

extern size_t unit_mapped_bytes;

/* Needs no lock. */
struct unit *unit_at(const char *address);

/* Adds @size bytes of clean units to the end of a reservation. -EEXIST if it has no room. */
int unit_extend(struct reservation *reservation, size_t size, struct span *added);

/* Likewise for @zone's newest reservation, or for a new one if the newest has no room. */
int unit_grow(struct zone *zone, size_t size, struct span *added);

/* Maps the units under @span, and any tail to past its end. -EEXIST if the host is in the way. */
int unit_map(struct span span);
int unit_unmap(struct span units);
bool unit_is_mapped(const char *address);

/* Record that the caller has mapped or unmapped @units itself. */
void unit_note_mapped(struct reservation *reservation, struct span units);
void unit_note_unmapped(struct span units);

/*
 * Unmaps the descriptors of @units, which are unmapped and in one extent. Those of the first and
 * last unit stay, since an extent is described at its ends.
 */
void unit_unmap_descriptors(struct span units);

/* Advises those units under @span that are not known to have @advice. */
void unit_advise(struct span span, enum unit_advice advice);

/* Advises all of them, since the host or the pager may have advised otherwise. */
void unit_advise_anew(struct span span, enum unit_advice advice);
bool unit_has_advice(const char *address, enum unit_advice advice);

/* Records that the units under @span are about to be used. */
void unit_note_use(struct span span);

/* Likewise, and that their advice may be changed by others. */
void unit_note_unknown(struct span span);

bool unit_any_may_be_huge(struct span span);

/* Whether the unit at @address may hold a huge page. The caller is to split that page. */
bool unit_take_maybe_huge(const char *address);

/* Maps clean @units afresh, so that they lose their page tables and whatever the host set. */
void unit_renew(struct span units);

/* Withdraws the advice for huge pages from any reservation that it has cut into many mappings. */
void unit_merge_mappings(void);

#endif
