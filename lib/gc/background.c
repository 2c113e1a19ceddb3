/* SPDX-License-Identifier: MIT */
/*
 * A background marker yields its CPU after each slice. With a core to itself it goes on at once. On a core that
 * the program wants, it keeps no thread waiting for longer than a slice, and gets little done.
 */
#include "gc/background.h"

#include <sched.h>

#include "base/compiler.h"
#include "base/kernel/seccomp.h"
#include "base/threads/fork.h"

static void gc_background_run(struct gc_job *job, UNUSED size_t index)
{
	struct gc_background *background = container_of(job, struct gc_background, job);

	background->present++;
	while (!background->is_stopping && !gc_markers_are_dismissed() &&
	       background->slice(background) && !seccomp_has_tightened())
		sched_yield();
	background->present--;
}

static void gc_background_recover(struct gc_job *job)
{
	struct gc_background *background = container_of(job, struct gc_background, job);

	background->is_open = false;
	background->present = 0;
	background->recover(background);
}

void gc_background_start(struct gc_background *background, size_t threads)
{
	fork_notice();
	if (!threads || background->present)
		return;
	gc_background_stop(background);
	background->job =
		(struct gc_job){ .run = gc_background_run, .recover = gc_background_recover };
	background->is_open = gc_markers_open(&background->job, threads);
}

void gc_background_stop(struct gc_background *background)
{
	fork_notice();
	if (!background->is_open)
		return;
	background->is_stopping = true;
	gc_markers_close(&background->job);
	background->is_stopping = background->is_open = false;
}
