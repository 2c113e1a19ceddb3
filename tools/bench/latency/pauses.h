/* SPDX-License-Identifier: MIT */
/* Times a Fallow heap's pauses, by the wall clock and by the CPU clock of the thread that collects. */
#ifndef BENCH_LATENCY_PAUSES_H
#define BENCH_LATENCY_PAUSES_H

#include <stdbool.h>

void pauses_listen(void);

/* Whether a second old collection has begun since then. The heap has reached its lasting size by that time. */
bool pauses_have_seen_steady_state(void);

/* Forgets the pauses so far. */
void pauses_restart(void);

/* Reports max_pause_ms, max_pause_cpu_ms and old_collections. */
void pauses_report(void);

#endif
