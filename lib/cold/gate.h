/* SPDX-License-Identifier: MIT */
/*
 * A call that unmaps or discards pages returns once the service has read of it, and before the service has dropped their
 * copies. A child that was forked in between would get the old bytes. So the host's calls pass a gate, which a fork
 * closes before it has the service catch up. For Fallow's own calls, the locks that fork holds do the same.
 */
#ifndef FALLOW_COLD_GATE_H
#define FALLOW_COLD_GATE_H

#include <stdbool.h>

#include "base/compiler.h"

/* These bracket such a call. */
PRIVATE_API void fallow_cold_enter_gate(void);
PRIVATE_API void fallow_cold_leave_gate(void);

/* For the forking thread, with its signals blocked. The first waits a while, and returns whether the other threads came out. */
bool gate_close(void);
void gate_open(void);

void gate_reset_in_child(void);

#endif
