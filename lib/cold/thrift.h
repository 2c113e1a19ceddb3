/* SPDX-License-Identifier: MIT */
/*
 * Bounds what cold pages cost the program. A page that it has missed is hot, and is not probed until its
 * chunk's rest has ended; each rest that ends in another miss doubles the next. And all the time that it
 * loses is paid from an allowance, without which nothing is probed.
 */
#ifndef FALLOW_COLD_THRIFT_H
#define FALLOW_COLD_THRIFT_H

#include "cold/parcel.h"

void thrift_init(void);

/* FALLOW_COLD's time, but never 0. */
uint64_t thrift_delay(void);

/* Also for pages that turn out to be pinned, held, locked, protected or incompressible. */
void thrift_note_hot(struct chunk *chunk, pageset pages);

/* Those that are not to be probed yet. */
pageset thrift_resting(struct chunk *chunk, uint64_t now);

enum thrift_state {
	THRIFT_SOLVENT,
	THRIFT_IN_DEBT,
	THRIFT_THRASHING,
};

/* The larger the heap has been, the more can be saved up. That much is granted once, when it stops growing. */
void thrift_note_heap(size_t size, uint64_t now);

void thrift_charge(uint64_t time);
enum thrift_state thrift_state(void);

#endif
