/* SPDX-License-Identifier: MIT */
/* The map workload: a chained hash table, in which each step drops the oldest key and adds a new one. */
#ifndef BENCH_SHARED_BUCKETS_H
#define BENCH_SHARED_BUCKETS_H

#include <stddef.h>
#include <stdint.h>

/* With its value and its bucket. */
#define BUCKETS_ENTRY_BYTES 96

/* There must be enough @entries to make the table a huge object. */
void buckets_create(size_t entries);

/* Steps are numbered from 0, and must come in order. */
void buckets_step(uint64_t first, size_t count);

#endif
