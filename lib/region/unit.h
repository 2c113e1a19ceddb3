/* SPDX-License-Identifier: MIT */
/*
 * What the kernel has been told about each unit of a reservation. Mappings are only ever split
 * between units, which bounds their number. The caller holds the pool's lock.
 */
#ifndef FALLOW_REGION_UNIT_H
#define FALLOW_REGION_UNIT_H

#include "region/reservation.h"

enum __attribute__((packed)) unit_advice {
	UNIT_ADVICE_UNKNOWN,
	UNIT_ADVICE_SMALL,
	UNIT_ADVICE_HUGE,
};

struct unit {
	enum unit_advice advice;
	bool mapped : 1;
	bool touched : 1; /* may have a page table, which would shut out a huge page */
	bool maybe_huge : 1;
	bool lacks_notes : 1; /* they are unmapped, as are this unit and both its neighbours */

	/* See loan.h. */
	_Atomic bool is_lent;
	_Atomic uint32_t away;
};

struct unit *unit_at(const char *address);

/* Records that @units have just been mapped. */
void unit_adopt(struct reservation *reservation, struct span units);

/* Likewise for more of a reservation's last unit. */
void unit_adopt_part(const struct reservation *reservation, struct span part);

/* Records that @units are no longer mapped. */
void unit_disown(struct span units);

/* Makes sure that @span is mapped, with the rest of its units but for an unmapped tail. -EEXIST if the host has mapped there. */
int unit_map(struct span span);
int unit_unmap(struct span units);
bool unit_is_mapped(const char *address);

/*
 * Unmaps the notes on @units, which are unmapped and in one extent. Those on the first and last stay, since
 * an extent is described at its ends.
 */
void unit_unmap_notes(struct span units);

/* Advises the units under @span, if they need it. */
void unit_advise(struct span span, enum unit_advice advice);

/* Likewise whether they need it or not: the host or the pager may have advised otherwise. */
void unit_advise_anew(struct span span, enum unit_advice advice);
bool unit_has_advice(const char *address, enum unit_advice advice);

/* Records that the units under @span are about to be used, or that others may change them too. */
void unit_note_use(struct span span);
void unit_note_unknown(struct span span);

bool unit_any_may_be_huge(struct span span);

/* Whether the unit at @address may hold a huge page. It will be taken not to from now on. */
bool unit_take_maybe_huge(const char *address);

/* Makes clean @units as good as new: they lose their page tables and whatever the host set. */
void unit_renew(struct span units);

/* Withdraws the advice for huge pages everywhere if its pattern is costing many mappings. */
void unit_merge_mappings(void);

extern size_t unit_mapped_bytes;

#endif
