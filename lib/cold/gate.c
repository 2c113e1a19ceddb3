/* SPDX-License-Identifier: MIT */
/* A caller counts itself and then reads the flag; a fork sets the flag and then reads the count. */
#include "cold/gate.h"

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/threads/atomic.h"

#define NAP (20 * MICROSECOND)

static struct {
	_Atomic unsigned int is_closed;
	_Atomic unsigned int inside;
} gate;

static THREAD_LOCAL unsigned char own_inside;
static THREAD_LOCAL bool has_closed;

void fallow_cold_enter_gate(void)
{
	const bool may_wait = !own_inside++ && !has_closed;

	for (gate.inside++; may_wait && gate.is_closed; gate.inside++) {
		gate.inside--;
		sys_futex_wait(&gate.is_closed, true, NEVER);
	}
}

void fallow_cold_leave_gate(void)
{
	gate.inside--;
	own_inside--;
}

void gate_close(void)
{
	gate.is_closed = true;
	has_closed = true;
	while (gate.inside > own_inside)
		clock_sleep(NAP);
}

void gate_open(void)
{
	gate.is_closed = false;
	has_closed = false;
	sys_futex_wake_all(&gate.is_closed);
}

void gate_reset_in_child(void)
{
	gate.is_closed = false;
	has_closed = false;
	gate.inside = own_inside;
}
