/* SPDX-License-Identifier: MIT */
/*
 * Whether a core and memory are free to run ahead of the program with.
 *
 * Finding itself where the program has just been is the pager's sign that no core is idle. The
 * machine's count of runnable threads then confirms it; alone, that count would mislead a process
 * confined to part of a large machine.
 *
 * In a virtual machine the scheduler takes a halted CPU for a busy one, and wakes a thread beside
 * its waker. So the pager leaves a core that it shares needlessly, and while requests come quickly
 * it naps between them: its own timer wakes it where it is, at no cost to the program.
 */
#include "uffd/load.h"

#include <sched.h>

#include "base/counters.h"
#include "base/kernel/cgroup.h"
#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/loader/libc.h"
#include "base/message.h"
#include "base/threads/atomic.h"
#include "service/service.h"

#define CROWDED_LOOKS_TO_YIELD 3
#define YIELD_MIN (10 * MILLISECOND)
#define YIELD_MAX (160 * MILLISECOND)
#define TIGHT_FOR (100 * MILLISECOND)
#define HOP_EVERY MILLISECOND
#define PACE_MAX (4 * MILLISECOND)
#define NAPS_PER_REQUEST 8
#define NAP_MIN (20 * MICROSECOND)

static struct {
	_Atomic uint64_t tight_until;
	_Atomic bool needs_room;
	_Atomic bool never_yields;
	_Atomic uint64_t yield_until[TARGETS_MAX]; /* by node worker */
} verdicts;

static struct cgroup cgroup;

void load_init(struct load *load, const struct target *target)
{
	*load = (struct load){
		.yield_until = &verdicts.yield_until[target->node_group],
		.next_yield = YIELD_MIN,
		.cpus = proc_allowed_cpus(),
	};
}

void load_find_memory_limit(void)
{
	cgroup_find(&cgroup);
}

void load_note_program_on(struct load *load, int cpu)
{
	const uint64_t now = clock_now();

	if (cpu < 0)
		return;
	load->recent_cpus[load->notes++ % LOAD_RECENT_CPUS] = cpu;
	load->pace = now - load->last_note;
	load->last_note = now;
}

uint64_t load_nap_end(const struct load *load)
{
	const uint64_t now = clock_now();

	if (load->crowded_looks || load->pace > PACE_MAX || now - load->last_note > PACE_MAX)
		return NEVER;
	return now + NAP_MIN + load->pace / NAPS_PER_REQUEST;
}

static bool load_has_seen_program_on(const struct load *load, int cpu)
{
	for (size_t i = 0; i < size_min(load->notes, LOAD_RECENT_CPUS); i++) {
		if (load->recent_cpus[i] == cpu)
			return true;
	}
	return false;
}

/* Moves this thread to any other of its CPUs. systemd's filters kill on sched_setaffinity(). */
static void load_hop(struct load *load, int from)
{
	const uint64_t now = clock_now();
	cpu_set_t allowed, others, now_allowed;

	if (now - load->last_hop < HOP_EVERY || seccomp_is_active() ||
	    LIBC(sched_getaffinity)(0, sizeof(allowed), &allowed))
		return;
	load->last_hop = now;
	others = allowed;
	CPU_CLR((size_t)from, &others);
	/* Restores the mask, unless someone has set another meanwhile. */
	if (!LIBC(sched_setaffinity)(0, sizeof(others), &others) &&
	    !LIBC(sched_getaffinity)(0, sizeof(now_allowed), &now_allowed) &&
	    CPU_EQUAL(&now_allowed, &others))
		LIBC(sched_setaffinity)(0, sizeof(allowed), &allowed);
}

static bool load_is_crowded(struct load *load)
{
	const int own = LIBC(sched_getcpu)();

	if (!load_has_seen_program_on(load, own))
		return false;
	if (proc_runnable_threads() > load->cpus)
		return true;
	if (load->recent_cpus[(load->notes - 1) % LOAD_RECENT_CPUS] == own)
		load_hop(load, own);
	return false;
}

void fallow_pager_never_yield(void)
{
	verdicts.never_yields = true;
	load_forget_verdicts();
}

bool load_core_is_free(struct load *load)
{
	if (verdicts.never_yields)
		return true;
	if (load->cpus == 1) {
		load->crowded_looks = CROWDED_LOOKS_TO_YIELD;
	} else if (!load_is_crowded(load)) {
		if (!load->crowded_looks || !--load->crowded_looks)
			load->next_yield = YIELD_MIN;
		return true;
	} else if (++load->crowded_looks < CROWDED_LOOKS_TO_YIELD) {
		return true;
	}

	/* If it is still crowded afterwards, the first look yields again, and for longer. */
	load->crowded_looks = CROWDED_LOOKS_TO_YIELD - 1;
	relaxed_store(load->yield_until, clock_now() + load->next_yield);
	load->next_yield = clock_earlier(2 * load->next_yield, YIELD_MAX);
	load->cpus = proc_allowed_cpus();
	counter_add(COUNTER_PAGER_YIELDS, 1);
	return false;
}

void load_check(const struct load *load)
{
	REQUIRE(load->next_yield >= YIELD_MIN && load->next_yield <= YIELD_MAX);
	REQUIRE(load->crowded_looks < CROWDED_LOOKS_TO_YIELD);
}

bool load_has_room(size_t size)
{
	/* The margin covers what is queued, and what the program takes before the next look. */
	if (cgroup_has_room(&cgroup, 2 * size + 8 * geometry_unit()))
		return true;
	if (!load_memory_is_tight()) {
		verdicts.needs_room = true;
		service_request();
	}
	relaxed_store(&verdicts.tight_until, clock_now() + TIGHT_FOR);
	return false;
}

bool load_take_need_for_room(void)
{
	return atomic_exchange(&verdicts.needs_room, false);
}

static bool load_still_before(_Atomic uint64_t *deadline)
{
	uint64_t time = relaxed_load(deadline);

	return time && clock_now() < time;
}

bool load_has_time(const struct target *target)
{
	return service_is_at_hand() &&
	       !load_still_before(&verdicts.yield_until[target->node_group]);
}

bool load_memory_is_tight(void)
{
	return load_still_before(&verdicts.tight_until);
}

void load_forget_verdicts(void)
{
	for (size_t i = 0; i < TARGETS_MAX; i++)
		relaxed_store(&verdicts.yield_until[i], 0);
	relaxed_store(&verdicts.tight_until, 0);
}
