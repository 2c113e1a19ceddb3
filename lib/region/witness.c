/* SPDX-License-Identifier: MIT */
/* Asks the kernel whether the host has changed a region's mapping. */
#include "region/witness.h"

#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "region/unit.h"

/* From Linux 6.13. */
#ifndef MADV_GUARD_REMOVE
#define MADV_GUARD_REMOVE 103
#endif

static _Atomic bool has_spliced;

void fallow_witness_note_splice(void)
{
	relaxed_store(&has_spliced, true);
}

bool witness_is_blind(void)
{
	return relaxed_load(&has_spliced) || seccomp_is_expected();
}

static bool witness_is_attached(struct span span)
{
	/* The question needs a mapped page to follow. */
	if (!((uintptr_t)span_end(span) % geometry_unit()))
		span.size -= geometry_page();
	if (sys_is_one_mapping(span))
		return true;
	/* Advice on huge pages splits mappings too, and is most often the layer's own. */
	lock_acquire(&pool.lock);
	unit_advise_anew(span, UNIT_ADVICE_SMALL);
	lock_release(&pool.lock);
	return sys_is_one_mapping(span);
}

static bool witness_examine(struct span span, struct span given_up)
{
	int error;

	/* A loan sets advice on whole units, witnesses included, which would hide the host's. */
	if (seccomp_has_arrived() || !witness_is_attached(span) || adoption_covers_any(span))
		return false;
	error = given_up.size ? sys_advise(given_up, MADV_GUARD_REMOVE) : 0;
	/* EINVAL is a kernel that has no guard markers. */
	return !error || error == -EINVAL;
}

bool witness_clears(struct span span, struct span given_up)
{
	bool clears;

	if (witness_is_blind() || !seccomp_begin_calls())
		return false;
	clears = witness_examine(span, given_up);
	seccomp_end_calls();
	return clears;
}

void witness_remove_guards(struct span span)
{
	if (!seccomp_begin_calls())
		return;
	if (!seccomp_has_arrived())
		sys_advise(span, MADV_GUARD_REMOVE);
	seccomp_end_calls();
}
