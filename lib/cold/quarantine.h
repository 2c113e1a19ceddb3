/* SPDX-License-Identifier: MIT */
/* Probes. A range's pages are moved atomically to its quarantine, so that no write is lost. */
#ifndef FALLOW_COLD_QUARANTINE_H
#define FALLOW_COLD_QUARANTINE_H

#include "cold/presence.h"
#include "cold/range.h"
#include "cold/scope.h"

/*
 * Takes what it can of @wanted's pages, which @presence shows to be the process's own. Returns false
 * if another thread was in the way, so that more may be had in a moment. It needs cold_ranges_lock.
 * The caller must then move back any cluster that may be held, and call quarantine_tidy().
 */
bool quarantine_fill(struct cold_range *range, const struct scope_unit *wanted,
		     const struct presence *presence);

/* Gives up @range's quarantine and its registration, if it no longer needs them. */
void quarantine_tidy(struct cold_range *range);

/*
 * Likewise. A unit of which a probe could keep nothing gets its huge page again, unless it is
 * advised against one.
 */
void quarantine_tidy_and_collapse(struct cold_range *range);

/* Gives the unit its huge page again, if a probe has split one and all of @presence is back. */
void quarantine_collapse(struct cold_range *range, const struct presence *presence);

/* Before a fork, lets the child have the quarantine if it needs it; and after, stops that. False if it fails. */
bool quarantine_begin_fork(struct cold_range *range);
bool quarantine_end_fork(struct cold_range *range);

/* In the child, once its private pages have been forgotten: keeps only what is still quarantined. */
void quarantine_inherit(struct cold_range *range);

void quarantine_reset_in_child(void);
void quarantine_check(void);

/* Where the cluster's taken pages are. */
char *quarantine_of_cluster(const struct cold_range *range, const struct cluster *cluster);

#endif
