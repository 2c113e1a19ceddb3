/* SPDX-License-Identifier: MIT */
/* Whether a core and memory are free to run ahead of the program with. */
#ifndef FALLOW_UFFD_LOAD_H
#define FALLOW_UFFD_LOAD_H

#include "numa/target.h"

#define LOAD_RECENT_CPUS 4

/* What one crew's thread has seen of its CPUs. */
struct load {
	_Atomic uint64_t *yield_until;
	uint64_t next_yield;
	uint64_t last_note;
	uint64_t pace; /* the time between the last two notes */
	uint64_t last_hop;
	unsigned int crowded_looks;
	unsigned int cpus;
	unsigned int notes;
	int recent_cpus[LOAD_RECENT_CPUS];
};

void load_init(struct load *load, const struct target *target);
void load_note_program_on(struct load *load, int cpu);

/* Looks afresh. After a no, pager_has_time() is false for a while for that crew's targets. */
bool load_core_is_free(struct load *load);

/* When to look for the program's next request unasked, or NEVER if none is expected soon. */
uint64_t load_nap_end(const struct load *load);

/* The next two are the worker's. */
void load_find_memory_limit(void);

/* Whether @size more bytes leave the cgroup well short of its limit. */
bool load_has_room(size_t size);

/* For a pager that has gone, whose times may not be on the next one's clock. */
void load_forget_verdicts(void);

#endif
