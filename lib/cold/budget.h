/* SPDX-License-Identifier: MIT */
/*
 * Bounds what cold pages cost the program. A page that it has missed is hot, and is not probed
 * until its cluster's hot period has ended. Each period that ends in another miss doubles the next.
 * All the time that the program loses is paid from a budget, without which nothing is probed.
 */
#ifndef FALLOW_COLD_BUDGET_H
#define FALLOW_COLD_BUDGET_H

#include "cold/range.h"

void cold_budget_init(void);

/* FALLOW_COLD's time, but never 0. */
uint64_t cold_budget_delay(void);

/* For pages that were missed, or are pinned, held, locked, protected or incompressible. */
void cold_budget_note_hot(struct cluster *cluster, pageset pages);

/* The pages that are not to be probed yet. */
pageset cold_budget_hot_pages(struct cluster *cluster, uint64_t now);

enum cold_budget_state {
	COLD_BUDGET_IN_CREDIT,
	COLD_BUDGET_IN_DEBT,
	COLD_BUDGET_THRASHING,
};

/* A larger heap raises the cap on savings. That much is granted once, when it stops growing. */
void cold_budget_note_heap(size_t size, uint64_t now);

void cold_budget_charge(uint64_t time);
enum cold_budget_state cold_budget_state(void);

void cold_budget_check(void);

#endif
