/* SPDX-License-Identifier: MIT */
/* The ring workload: a buffer of the latest messages, in which each new one takes the place of the oldest. */
#ifndef BENCH_LATENCY_RING_H
#define BENCH_LATENCY_RING_H

#include <stddef.h>
#include <stdint.h>

/* With its slot. */
#define RING_MESSAGE_BYTES 1032

/* There must be enough @messages to make the ring a huge object. */
void ring_create(size_t messages);

/* Steps are numbered from 0, and must come in order. */
void ring_step(uint64_t first, size_t count);

#endif
