/* SPDX-License-Identifier: MIT */
/* Keeps a window open and the latest copy of its profile, until the time is up or either side must end. */
#include "tools/fallowctl/profile/attach.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/kernel/clock.h"
#include "base/settings.h"
#include "dump/write.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"

#define RENEWAL SECOND

struct attachment {
	const struct profile_plan *plan;
	struct window window;
	struct profile *copy; /* not yet saved; or NULL */
	bool has_saved;
	int result; /* of the last try for a copy */
	struct fallow_error error;
};

static int attach_renew(struct attachment *attachment)
{
	int result = 0;

	if (attachment->window.id)
		result = fallow_profile_ask(attachment->plan->pid, attachment->window,
					    &attachment->error);
	attachment->window.has_begun = true;
	return result;
}

static void attach_end_window(const struct attachment *attachment)
{
	if (attachment->window.id)
		fallow_profile_ask(
			attachment->plan->pid,
			(struct window){ .id = attachment->window.id, .has_begun = true }, NULL);
}

static _Noreturn void attach_fail(const struct attachment *attachment)
{
	attach_end_window(attachment);
	command_show_progress(NULL);
	command_fail(EXIT_FAILURE, "%s", attachment->error.message);
}

/*
 * Returns false if the process can no longer be read, in which case the last copy stays. An exec
 * wipes out the request, so the renewal comes second: it shows that the copy is of the same program.
 */
static bool attach_copy(struct attachment *attachment)
{
	struct profile *copy = NULL;
	const int taken = fallow_profile_copy_take(&copy, attachment->plan->pid, attachment->window,
						   &attachment->error);

	attachment->result = attach_renew(attachment) ?: taken;
	if (attachment->result) {
		fallow_profile_copy_free(copy);
		if (!attachment->copy && !attachment->has_saved)
			attach_fail(attachment);
		return false;
	}
	fallow_profile_copy_free(attachment->copy);
	attachment->copy = copy;
	return true;
}

static void attach_save(struct attachment *attachment)
{
	const struct profile_destination to = { .path = attachment->plan->output,
						.format = attachment->plan->format };

	command_show_progress("finding symbols");
	if (fallow_profile_copy_save(attachment->copy, &to, &attachment->error))
		attach_fail(attachment);
	command_show_progress(NULL);
	fallow_profile_copy_free(attachment->copy);
	attachment->copy = NULL;
	attachment->has_saved = true;
}

static void attach_explain(const struct attachment *attachment)
{
	const struct profile_store *store = &attachment->copy->profile_store;
	const struct profile_plan *plan = attachment->plan;

	if (!store->used)
		warnx("warning: process %d is stopped, or took no new memory from Fallow in that time",
		      (int)plan->pid);
	else if (plan->interval && store->interval != plan->interval)
		warnx("warning: process %d was sampling already, and kept its interval of %s",
		      (int)plan->pid, text_of_bytes(store->interval).text);
	if (store->stack_obstacle)
		warnx("warning: stacks have only the allocator's caller, since process %d %s",
		      (int)plan->pid,
		      store->stack_obstacle == STACKS_NEED_LIBUNWIND ?
			      "cannot load libunwind.so.8" :
			      "has FALLOW_PAGER=off, or has installed or announced a seccomp filter");
}

/* Returns false if a signal has asked this command to end. From the first call on, those wait for it. */
static bool attach_sleep_until(uint64_t time)
{
	const struct timespec rest = clock_timespec(size_excess(time, clock_now()));
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	return sigtimedwait(&endings, NULL, &rest) < 0;
}

static void attach_follow(struct attachment *attachment)
{
	const struct profile_plan *plan = attachment->plan;
	const uint64_t end = plan->duration ? clock_now() + plan->duration : NEVER;
	uint64_t next_save = plan->period ? clock_now() + plan->period : NEVER;

	while (clock_now() < end) {
		bool goes_on;

		command_show_progress("sampling; press Ctrl-C to finish now");
		goes_on = attach_sleep_until(
			clock_earlier(clock_earlier(end, next_save), clock_now() + RENEWAL));
		if (!attach_copy(attachment) || !goes_on)
			return;
		if (clock_now() >= next_save && clock_now() < end) {
			attach_save(attachment);
			next_save = clock_now() + plan->period;
		}
	}
}

void attach_and_profile(const struct profile_plan *plan)
{
	struct attachment attachment = { .plan = plan };

	if (plan->duration)
		attachment.window = (struct window){
			.id = (uint32_t)(1 + clock_now() % WINDOW_ID_MAX),
			.interval = (uint32_t)(plan->interval ? plan->interval :
								SETTINGS_INTERVAL_DEFAULT)
		};
	if (attach_renew(&attachment))
		attach_fail(&attachment);
	attach_copy(&attachment);
	if (plan->duration || plan->period)
		attach_follow(&attachment);
	attach_end_window(&attachment);
	command_show_progress(NULL);
	if (attachment.copy) {
		attach_explain(&attachment);
		attach_save(&attachment);
	}
	if (attachment.result == -ESRCH || attachment.result == -ENOEXEC)
		warnx("process %d has ended or run another program; the profile is the last that was seen",
		      (int)plan->pid);
	else if (attachment.result)
		command_fail(EXIT_FAILURE, "%s; the profile is the last that was seen",
			     attachment.error.message);
}
