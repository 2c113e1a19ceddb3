/* SPDX-License-Identifier: MIT */
/*
 * Puts pages back. Those of these that return an int give 0 or a negative errno, and then the rest
 * is still away: try again after reading the kernel's messages. The caller calls quarantine_tidy()
 * afterwards.
 */
#ifndef FALLOW_COLD_RESTORE_H
#define FALLOW_COLD_RESTORE_H

#include "cold/range.h"

/* The first restores those of a cluster's @pages that are away. */
int restore_pages(struct cold_range *range, struct cluster *cluster, pageset pages,
		  enum cold_store_access access);
int restore_range(struct cold_range *range);

/* Moves back, and never copies, quarantined pages that may be held. False if any is left. */
bool restore_held(struct cold_range *range, struct cluster *cluster);

/* Whether a thread is waiting for a page outside @other that may be held, and so must be moved. */
bool restore_is_awaited_elsewhere(const struct cold_range *other);

/* The pages that are being put back, and that may be present although the records have them away. */
extern struct span restore_under_way;

void restore_check(void);

#endif
