/* SPDX-License-Identifier: MIT */
/* Chooses samples, and weighs each by the inverse of its chance. */
#include "trace/sampler.h"

#include <errno.h>
#include <math.h>
#include <signal.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/sys.h"
#include "base/table.h"
#include "region/upkeep.h"
#include "trace/stack.h"
#include "trace/timeline.h"
#include "trace/unwinder.h"

static struct {
	typeof(log) *log;
	typeof(expm1) *expm1;
} libm;

static THREAD_LOCAL bool is_paused;

void (*sampler_finish)(void);

static size_t sampler_draw(struct sampler *sampler)
{
	sampler->random += UINT64_C(0x9e3779b97f4a7c15);
	return (size_t)(-libm.log((double)((table_mix(sampler->random) >> 11) + 1) * 0x1p-53) *
			(double)relaxed_load(&archive.interval));
}

bool sampler_count(struct sampler *sampler, size_t size)
{
	if (!sampler->random) {
		sampler->random = table_mix(clock_now() ^ (uintptr_t)sampler);
		sampler->countdown = sampler_draw(sampler);
	}
	if (size <= sampler->countdown) {
		sampler->countdown -= size;
		return false;
	}
	sampler->countdown = sampler_draw(sampler);
	return !is_paused;
}

bool sampler_set_paused(bool paused)
{
	const bool was_paused = is_paused;

	is_paused = paused;
	return was_paused;
}

/* The same sample always weighs the same, so its release cancels it exactly. */
static void sample_count(struct sample sample, int sign)
{
	const double size = sample.size;
	const double objects = -1 / libm.expm1(-size / (double)relaxed_load(&archive.interval));

	lock_acquire(&archive.lock);
	if (sample.site)
		archive_count(sample.site,
			      (struct amount){ sign * (int64_t)(objects * OBJECT_PARTS),
					       sign * (int64_t)(objects * size) });
	else
		archive.lost_samples++;
	lock_release(&archive.lock);
	timeline_poll();
}

struct sample sample_take(size_t size, struct caller caller, const char *class_name)
{
	const int saved_errno = errno;
	const bool was_paused = sampler_set_paused(true);
	const struct sample sample = { stack_find_site(caller, class_name), (float)size };

	sample_count(sample, 1);
	sampler_set_paused(was_paused);
	errno = saved_errno;
	return sample;
}

void sample_release(struct sample sample)
{
	const int saved_errno = errno;

	if (sample.site)
		sample_count(sample, -1);
	errno = saved_errno;
}

/* An idle program takes no samples, though its memory goes back to the kernel. */
static bool sampler_upkeep(enum upkeep_depth depth, bool may_fence)
{
	(void)depth;
	(void)may_fence;
	timeline_poll();
	return false;
}

static void sampler_lock(void)
{
	lock_acquire(&archive.lock);
}

static void sampler_unlock(void)
{
	lock_release(&archive.lock);
}

static void sampler_enter_child(void)
{
	lock_break(&archive.lock);
	relaxed_store(&archive.next_moment_at, 0);
}

bool sampler_start(void)
{
	static const struct fork_hooks hooks = { sampler_lock, sampler_unlock,
						 sampler_enter_child };
	static const struct upkeep_client client = { sampler_upkeep };
	static atomic_flag tried = ATOMIC_FLAG_INIT;
	const struct library_import imports[] = { LIBRARY_IMPORT(libm, log),
						  LIBRARY_IMPORT(libm, expm1) };
	struct fallow_error error = { .message = "there is no memory for its tables" };

	if (!settings.profile.text || atomic_flag_test_and_set(&tried))
		return false;
	if (library_open("libm.so.6", imports, ARRAY_SIZE(imports), &error) ||
	    unwinder_open(&error) || archive_open()) {
		message_warn("ignoring FALLOW_PROFILE: %s", error.message);
		return false;
	}
	fork_register(FORK_ARCHIVE, &hooks);
	upkeep_register(REGION_SPACE_METADATA, &client);
	archive.began_at = clock_now();
	atomic_store_explicit(&archive.interval, settings.profile_interval, memory_order_release);
	timeline_poll();
	return true;
}

/* A signal's handler has that signal blocked, and may have interrupted anything. */
void fallow_sampler_exit(void)
{
	uint64_t blocked = 0;

	if (sampler_is_on() &&
	    !sys_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof(blocked)) && !blocked)
		sampler_finish();
}
