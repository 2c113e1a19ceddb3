/* SPDX-License-Identifier: MIT */
/* Writes a window's request into a process, or has its stats server do that. */
#include "dump/ask.h"

#include "base/error.h"
#include "base/kernel/clock.h"
#include "dump/stats_client.h"

int ask_process(const struct process *process, struct window window)
{
	const union stats_window question = { .kind = STATS_WINDOW,
					      .id = window.id & WINDOW_ID_MAX,
					      .has_begun = window.has_begun,
					      .interval = window.interval };
	struct window_request *there = process->descriptor.window_request, request;
	const uint64_t now = clock_read(CLOCK_REALTIME);
	bool needs_watching = true;
	int result;

	if (process->through_server)
		return stats_client_fetch(process->pid, question.question, (struct span){ 0 });
	result = there ? PROCESS_READ(process, &request, there) : -EOPNOTSUPP;
	/* A request that has been read before can be missing only from another program. */
	if (window.has_begun &&
	    (result == -EFAULT || result == -EOPNOTSUPP || (!result && !request.expires_at)))
		return -ENOEXEC;
	if (result)
		return result;
	if (request.id && request.id != window.id && now < request.expires_at)
		return -EBUSY;
	if (window.has_begun && (request.id != window.id || now >= request.expires_at))
		return -ETIME;
	request.interval = window.interval;
	request.expires_at = now + WINDOW_LEASE;
	request.id = window.interval ? window.id : 0;
	/* The kernel copies in no set order, so each word that depends on another follows it. */
	if ((result = process_write(process, SPAN_OF(&request.interval),
				    (void *)&there->interval)) ||
	    (result = process_write(process, SPAN_OF(&request.id), (void *)&there->id)) ||
	    (result = process_write(process, SPAN_OF(&request.expires_at),
				    (void *)&there->expires_at)))
		return result;
	return process_write(process, SPAN_OF(&needs_watching), (void *)&there->needs_watching);
}

int fallow_profile_ask(pid_t pid, struct window window, struct fallow_error *error)
{
	struct process process;
	int result = process_open(&process, pid, error);

	if (result)
		return result;
	result = ask_process(&process, window);
	if (result == -EBUSY)
		error_set(error, result,
			  "process %d is being profiled already, or was within the last %d s",
			  (int)pid, (int)(WINDOW_LEASE / SECOND));
	else if (result == -EOPNOTSUPP)
		error_set(error, result, "process %d runs on musl, where Fallow has no profiler",
			  (int)pid);
	else if (result == -ETIME)
		error_set(error, result,
			  "process %d has stopped sampling: it heard nothing from here for %d s",
			  (int)pid, (int)(WINDOW_LEASE / SECOND));
	else if (result)
		result = process_blame(&process, result, error);
	process_close(&process);
	return result;
}
