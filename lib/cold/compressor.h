/* SPDX-License-Identifier: MIT */
/* Compresses a cluster's pages into an entry of the store, and unpacks them. */
#ifndef FALLOW_COLD_COMPRESSOR_H
#define FALLOW_COLD_COMPRESSOR_H

#include "cold/range.h"

/* Before any page is away. Returns 0 or a negative errno. */
int compressor_open(void);
void compressor_close(void);
void compressor_reset_in_child(void);

/*
 * Compresses the cluster's quarantined pages, which are at @quarantine. Returns 0; or with nothing
 * changed, -E2BIG if they hardly compress, or -ENOMEM.
 */
int compressor_compress(struct cluster *cluster, const char *quarantine);

/* The cluster's stored pages, packed together, until the next call here. Aborts if they are lost. */
char *compressor_unpack(const struct cluster *cluster, enum cold_store_access access);

/* Moves the cluster's entry, if that keeps a mostly dead segment in the store. */
void compressor_compact(struct cluster *cluster);

void compressor_check(void);

#endif
