/* SPDX-License-Identifier: MIT */
/*
 * The kernel replaces a mapping before it tells the service. A child that was forked in between would take its parent's
 * cold pages for those of the new mapping. So the host's calls that unmap memory pass a gate, which a fork closes.
 */
#ifndef FALLOW_COLD_GATE_H
#define FALLOW_COLD_GATE_H

#include "base/compiler.h"

/* These bracket such a call. */
PRIVATE_API void fallow_cold_enter_gate(void);
PRIVATE_API void fallow_cold_leave_gate(void);

/* How many calls have ended so far. */
uint64_t gate_passes(void);

/* For the forking thread, with its signals blocked. The first returns once no other thread is inside. */
void gate_close(void);
void gate_open(void);

void gate_reset_in_child(void);

#endif
