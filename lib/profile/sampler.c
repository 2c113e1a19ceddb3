/* SPDX-License-Identifier: MIT */
/* Chooses samples, and weighs each by the inverse of its chance. */
#include "profile/sampler.h"

#include <errno.h>
#include <signal.h>

#include "base/data/table.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "profile/mirror.h"
#include "profile/stack.h"
#include "profile/timeline.h"
#include "profile/unwinder.h"
#include "region/reclaim.h"

#define LN_2 0.6931471805599453

static THREAD_LOCAL bool is_paused;

/*
 * Sampling may begin inside malloc, where libm cannot be opened, so these two are series. This one is
 * -ln(@bits / 2^64), to six digits.
 */
static double sampler_exponential(uint64_t bits)
{
	const int halvings = __builtin_clzl(bits | 1);
	const double fraction = (double)((bits | 1) << halvings) * 0x1p-64;
	const double ratio = (1 - fraction) / (1 + fraction), square = ratio * ratio;

	return halvings * LN_2 +
	       2 * ratio *
		       (1 + square * (1. / 3 + square * (1. / 5 + square * (1. / 7 + square / 9))));
}

/* The chance that a block of so many @intervals has a sampled byte: 1 - e^-intervals. */
static double sampler_chance(double intervals)
{
	const double part = (intervals < 64 ? intervals : 64) * 0x1p-16;
	double chance = part * (1 - part / 2);

	for (size_t doublings = 0; doublings < 16; doublings++)
		chance *= 2 - chance;
	return chance;
}

static size_t sampler_draw(struct sampler *sampler)
{
	sampler->random += UINT64_C(0x9e3779b97f4a7c15);
	return (size_t)(sampler_exponential(table_mix(sampler->random)) *
			(double)relaxed_load(&profile_store.interval));
}

bool sampler_count(struct sampler *sampler, size_t size)
{
	if (sampler->openings != relaxed_load(&profile_store.openings)) {
		sampler->openings = relaxed_load(&profile_store.openings);
		sampler->random = table_mix(clock_now() ^ (uintptr_t)sampler);
		sampler->countdown = sampler_draw(sampler);
	}
	if (size <= sampler->countdown) {
		sampler->countdown -= size;
		return false;
	}
	sampler->countdown = sampler_draw(sampler);
	return !is_paused && !role_is_bookkeeping;
}

bool sampler_set_paused(bool paused)
{
	const bool was_paused = is_paused;

	is_paused = paused;
	return was_paused;
}

/* The same sample always weighs the same, so its release cancels it exactly. */
static struct amount sample_weigh(double size)
{
	const double objects =
		size > 0 ?
			1 / sampler_chance(size / (double)relaxed_load(&profile_store.interval)) :
			0;

	return (struct amount){ (int64_t)(objects * OBJECT_PARTS), (int64_t)(objects * size) };
}

void sample_resize(struct sample *sample, size_t size)
{
	const int saved_errno = errno;
	const double old_size = sample->size;
	struct site *site;

	if (!sample->site)
		return;
	sample->size = (float)size;
	lock_acquire(&profile_store.lock);
	site = profile_store_find_site(sample->site);
	if (site) {
		const struct amount before = sample_weigh(old_size),
				    after = sample_weigh(sample->size);

		profile_store_count(site, (struct amount){ after.objects - before.objects,
							   after.bytes - before.bytes });
	}
	lock_release(&profile_store.lock);
	timeline_poll();
	errno = saved_errno;
}

struct sample sample_take(size_t size, struct caller caller, const char *class_name)
{
	const int saved_errno = errno;
	const bool was_paused = sampler_set_paused(true);
	struct sample sample = { 0 };

	/* For a child that fork's hook has not served. */
	mirror_open();
	sample.site = stack_find_site(caller, class_name);
	if (!sample.site)
		relaxed_add(&profile_store.lost_samples, 1);
	sample_resize(&sample, size);
	sampler_set_paused(was_paused);
	errno = saved_errno;
	return sample;
}

/* Keeps the timeline going in an idle program, which takes no samples but does lose memory. */
static bool sampler_purge(UNUSED enum purge_depth depth, UNUSED bool may_fence)
{
	timeline_poll();
	return false;
}

static void sampler_visit_locks(lock_visitor *visit)
{
	visit(&profile_store.lock);
}

static void sampler_recover(UNUSED enum fork_kind kind)
{
	lock_break(&profile_store.lock);
	relaxed_store(&profile_store.next_moment_at, 0);
}

static void sampler_enter_child(void)
{
	if (!lock_is_mine(&profile_store.lock))
		mirror_open();
}

void sampler_prepare(void)
{
	static const struct fork_hooks hooks = { .visit_locks = sampler_visit_locks,
						 .recover = sampler_recover,
						 .child = sampler_enter_child };
	static const struct reclaim_client client = { .purge = sampler_purge };

	fork_register(FORK_PROFILE_STORE, &hooks);
	reclaim_register(REGION_SPACE_METADATA, &client);
	unwinder_prepare();
}

void sampler_start(void)
{
	static atomic_flag tried = ATOMIC_FLAG_INIT;
	struct fallow_error error = { .message = "there is no memory for its tables" };
	int result;

	if (!settings.profile.text || atomic_flag_test_and_set(&tried))
		return;
	sampler_prepare();
	while ((result = unwinder_open(&error)) == -EBUSY && !critical_is_entered())
		clock_sleep(MILLISECOND);
	if (settings.profile_key)
		handover_prepare((struct post_name){ settings.profile_pid, settings.profile_key });
	if (!result) {
		lock_acquire(&profile_store.lock);
		profile_store.owner = settings.profile_pid;
		profile_store.is_lasting =
			sampler_is_on() || !profile_store_open(settings.profile_interval);
		lock_release(&profile_store.lock);
	}
	if (!profile_store.is_lasting)
		message_warn("ignoring FALLOW_PROFILE: %s", error.message);
	stack_note_program();
	timeline_poll();
	mirror_open();
}

/* A handler runs with a signal blocked. With none blocked, any Fallow frames are a safe callback. */
NOINLINE bool sampler_was_interrupted(void)
{
	struct returns returns;
	uint64_t blocked = 0;
	size_t depth = 0;

	sys_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof(blocked));
	if (is_paused || !blocked)
		return is_paused;
	if (critical_is_entered())
		return true;
	is_paused = true;
	unwinder_walk(CALLER, &returns);
	is_paused = false;
	while (depth < returns.count && loader_is_own_code(returns.addresses[depth]))
		depth++;
	while (depth < returns.count && !loader_is_own_code(returns.addresses[depth]))
		depth++;
	return depth < returns.count;
}
