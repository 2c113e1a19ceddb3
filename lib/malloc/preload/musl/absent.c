/* SPDX-License-Identifier: MIT */
/*
 * The profiler, cold pages, the collectors and the code space need glibc. This turns off the settings
 * that ask for them, and answers malloc's calls as those parts do while they are off.
 */
#include "base/kernel/own.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/settings.h"
#include "cold/host.h"
#include "dump/descriptor.h"
#include "profile/mirror.h"
#include "profile/sampler.h"
#include "profile/window.h"
#include "service/privilege.h"

STARTUP_LAYER static void absent_refuse_settings(void)
{
	const struct {
		bool is_asked_for;
		const char *name, *feature;
	} refused[] = {
		{ settings.cold != NEVER, "COLD", "cold pages" },
		{ settings.cold_directory.text, "COLD_DIR", "cold pages" },
		{ settings.profile.text, "PROFILE", "profiler" },
		{ settings.heap_dump.text, "HEAP_DUMP", "collector" },
		{ settings.pause, "PAUSE", "collector" },
		{ settings.stress, "STRESS", "collector" },
		{ settings.tracking == SETTINGS_ON, "TRACKING", "collector" },
		{ settings.verify, "VERIFY", "collector" },
		{ settings.perf != SETTINGS_PERF_OFF, "PERF", "code space" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		if (refused[i].is_asked_for)
			message_warn("ignoring FALLOW_%s: Fallow has no %s on musl",
				     refused[i].name, refused[i].feature);
	}
	settings.cold = NEVER;
	settings.profile = (struct filename){ 0 };
	own_is_wanted = false;
}

/* The debug descriptor points at these, and fallowctl finds them empty. */
struct profile_store profile_store;
struct gc_leaf **gc_leaves;
struct fallow_code_space *_Atomic space_first;

struct window_request window_request;

void window_watch(UNUSED struct caller caller, UNUSED bool may_anchor)
{
}

void sampler_start(void)
{
}

void sample_resize(UNUSED struct sample *sample, UNUSED size_t size)
{
}

bool fallow_mirror_begin_exec(void)
{
	return false;
}

void fallow_mirror_end_exec(UNUSED bool has_retired)
{
}

void fallow_mirror_note_exit(void)
{
}

bool fallow_cold_is_wanted(void)
{
	return false;
}

long fallow_cold_change_credentials(UNUSED long number, UNUSED const long *arguments,
				    long (*call)(void *data), void *data)
{
	return fallow_privilege_change(PRIVILEGE_CREDENTIALS, call, data);
}

static __attribute__((used)) void absent_abort(void)
{
	message_abort("a part that is not built on musl has been called");
}

/* These are called only while sampling is on, or cold pages are wanted. */
#define UNREACHED(name) __asm__(".globl " #name "\n.hidden " #name "\n.set " #name ", absent_abort")

UNREACHED(sampler_count);
UNREACHED(sample_take);
UNREACHED(unwinder_hide);
UNREACHED(fallow_cold_heeds);
UNREACHED(fallow_cold_madvise);
UNREACHED(fallow_cold_enter_gate);
UNREACHED(fallow_cold_leave_gate);
UNREACHED(fallow_cold_mremap);
UNREACHED(fallow_cold_call_with_word);
UNREACHED(fallow_cold_note_wait);
UNREACHED(fallow_cold_pin);
UNREACHED(fallow_cold_begin_raw_fork);
UNREACHED(fallow_cold_end_raw_fork);
