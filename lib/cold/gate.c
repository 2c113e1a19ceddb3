/* SPDX-License-Identifier: MIT */
/* A caller counts itself and then reads the flag; a fork sets the flag and then reads the count. */
#include "cold/gate.h"

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/threads/atomic.h"

#define NAP (20 * MICROSECOND)

/* A thread that is inside may be waiting for the forking one: in a signal handler, or for the host's own userfaultfd. */
#define PATIENCE (2 * SECOND)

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

/* If a fork has gone ahead without this call, its child must not find that the call has returned. */
void fallow_cold_leave_gate(void)
{
	gate.inside--;
	own_inside--;
	while (gate.is_closed && !has_closed && !own_inside)
		sys_futex_wait(&gate.is_closed, true, NEVER);
}

bool gate_close(void)
{
	const uint64_t deadline = clock_now() + PATIENCE;

	gate.is_closed = true;
	has_closed = true;
	while (gate.inside > own_inside) {
		if (clock_now() >= deadline)
			return false;
		clock_sleep(NAP);
	}
	return true;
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
