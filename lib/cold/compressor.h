/* SPDX-License-Identifier: MIT */
/* Compresses a cluster's pages into an entry of the store, and unpacks them. */
#ifndef FALLOW_COLD_COMPRESSOR_H
#define FALLOW_COLD_COMPRESSOR_H

#include "cold/range.h"

/* Both come before any page is away, and give 0 or a negative errno. */
int compressor_open(void);
int compressor_warm_up(void);
void compressor_close(void);

/* In a child, in place of those. */
void compressor_inherit(void);

/*
 * Compresses the cluster's quarantined pages, which are at @quarantine. Returns 0; or with nothing
 * changed, -E2BIG if they hardly compress, or -ENOMEM.
 */
int compressor_compress(struct cluster *cluster, const char *quarantine);

/* Those of its quarantined pages that are as they were borrowed become compressed again. The others of them are kept. */
void compressor_drop_unchanged(struct cluster *cluster, const char *quarantine);

/*
 * Gives the cluster @to, as its pages @pages, a copy of @from's pages @away, which are as many. Any of those that are
 * quarantined are at @quarantine. Aborts if there is no memory.
 */
void compressor_copy(struct cluster *to, pageset pages, const struct cluster *from, pageset away,
		     const char *quarantine);

/* The cluster's stored pages, packed together, of which only @pages need be there. They last until the next call here. Aborts if they are lost. */
char *compressor_unpack(const struct cluster *cluster, pageset pages,
			enum cold_store_access access);

/* Moves the cluster's entry, if that keeps a mostly dead segment in the store. */
void compressor_compact(struct cluster *cluster);

void compressor_check(void);

#endif
