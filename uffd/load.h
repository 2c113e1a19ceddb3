/* SPDX-License-Identifier: MIT */
/* Whether a core and memory are free to run ahead of the program with. */
#ifndef FALLOW_UFFD_LOAD_H
#define FALLOW_UFFD_LOAD_H

#include "numa/target.h"

#define LOAD_RECENT_CPUS 4

/* What one filling thread has seen of its CPUs. */
struct load {
	_Atomic uint64_t *yield_until;
	uint64_t next_yield;
	uint64_t last_note;
	uint64_t pace; /* the time between the last two requests */
	uint64_t last_hop;
	unsigned int crowded_looks;
	unsigned int cpus;
	unsigned int notes;
	int recent_cpus[LOAD_RECENT_CPUS];
};

void load_init(struct load *load, const struct target *target);
void load_note_program_on(struct load *load, int cpu);

/* Looks afresh. After a no, load_has_time() is false for a while for that thread's targets. */
bool load_core_is_free(struct load *load);

/* When to look for the program's next request unasked, or NEVER if none is expected soon. */
uint64_t load_nap_end(const struct load *load);

void load_check(const struct load *load);

/* The next two are for the pager's own thread. */
void load_find_memory_limit(void);

/* Whether @size more bytes leave the cgroup well short of its limit. */
bool load_has_room(size_t size);

/* The rest are for any thread. This one says whether a fill for @target would be acted on now. */
bool load_has_time(const struct target *target);

/* Whether the cgroup's limit was too close, when last looked at, to hold memory in reserve. */
bool load_memory_is_tight(void);

/* True once after memory has become tight. The supervisor is woken then. */
bool load_take_need_for_room(void);

/* For tests: from now on the pager fills ahead whether or not a core is free. */
PRIVATE_API void fallow_pager_never_yield(void);

/* For when the pager's thread has gone, since the next one may be on another clock. */
void load_forget_verdicts(void);

#endif
