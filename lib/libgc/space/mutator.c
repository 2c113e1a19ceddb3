/* SPDX-License-Identifier: MIT */
/* Records the top of a thread's stack, and suspends a thread that has been asked to. */
#include "libgc/space/mutator.h"

#include <signal.h>

#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"

struct cells_cache mutator_no_cache;
THREAD_LOCAL struct cells_cache *fallow_cells_cache = &mutator_no_cache;

void mutator_set_top(struct cells_mutator *self, char *top)
{
	stack_t alternate = { 0 };

	if (!seccomp_is_expected())
		sys_call(SYS_sigaltstack, NULL, &alternate);
	self->signal_stack = (struct span){ alternate.ss_sp, alternate.ss_size };
	self->top = top;
}

static NOINLINE void *mutator_call_below(void *(*function)(void *), void *data)
{
	mutator_set_top(mutator_current(), __builtin_frame_address(0));
	return function(data);
}

NOINLINE void *mutator_call_spilled(void *(*function)(void *), void *data)
{
	struct cells_mutator *self = mutator_current();
	char *const top = self ? self->top : NULL;
	void *result;

	if (!self)
		return function(data);
	__builtin_unwind_init();
	result = mutator_call_below(function, data);
	self->top = top;
	return result;
}

static void *mutator_await_resumption(void *mutator)
{
	struct cells_mutator *self = mutator;
	unsigned int wanted = SUSPENSION_WANTED;

	if (!atomic_compare_exchange_strong(&self->suspension, &wanted, SUSPENSION_IN_FORCE))
		return NULL;
	gc_mutator_park(&self->gc);
	while (self->suspension == SUSPENSION_IN_FORCE)
		sys_futex_wait(&self->suspension, SUSPENSION_IN_FORCE, NEVER);
	if (!self->gc.is_blocking)
		gc_mutator_unpark(&self->gc);
	return NULL;
}

/* Collections go on meanwhile, so the thread must hold no lock that they need. */
void mutator_suspend_self(void)
{
	struct cells_mutator *self = mutator_current();
	const uint64_t all = UINT64_MAX;
	uint64_t blocked = 0;

	ASSERT(self);
	if (critical_is_entered())
		return;
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	mutator_call_spilled(mutator_await_resumption, self);
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
}
