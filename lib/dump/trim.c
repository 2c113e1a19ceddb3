/* SPDX-License-Identifier: MIT */
/* fallow_cold_trim(): leaves a request in the cold service's control block, and waits until it has been met. */
#include "dump/trim.h"

#include <unistd.h>

#include <fallow/cold.h>

#include "base/error.h"
#include "base/kernel/clock.h"
#include "cold/obstacle.h"
#include "dump/stats_client.h"

#define PATIENCE (30 * SECOND)

static void trim_visit_own_control(struct adoption_control *control, bool asks)
{
	control->state = adoption_control.state;
	control->obstacle = adoption_control.obstacle;
	for (size_t i = 0; i < ADOPTION_STAY_COUNT; i++)
		control->staying[i] = adoption_control.staying[i];
	control->trims_begun = adoption_control.trims_begun;
	control->trims_done = adoption_control.trims_done;
	control->progress = adoption_control.progress;
	if (asks)
		adoption_control.is_trim_wanted = true;
}

int trim_visit_control(const struct process *process, struct adoption_control *control, bool asks)
{
	int result = 0;

	*control = (struct adoption_control){ 0 };
	if (process->through_server)
		return stats_client_fetch(process->pid, asks ? STATS_TRIM : STATS_COLD_CONTROL,
					  SPAN_OF(control));
	if (process->pid == getpid())
		trim_visit_own_control(control, asks);
	else if (!(result = PROCESS_READ(process, control, process->descriptor.control)) && asks)
		result = process_write(process, SPAN_OF(&asks),
				       (void *)&process->descriptor.control->is_trim_wanted);
	return result;
}

static int trim_look(const struct process *process, struct adoption_control *control)
{
	const int result = trim_visit_control(process, control, false);

	if (control->state == ADOPTION_STOPPED)
		control->obstacle = ADOPTION_THREADS_ABSENT;
	return result;
}

int fallow_cold_look(pid_t pid, struct adoption_control *control, struct fallow_error *error)
{
	struct process process;
	int result = process_open(&process, pid, error);

	if (result)
		return result;
	result = trim_look(&process, control);
	process_close(&process);
	return result ? process_blame(&process, result, error) : 0;
}

static int trim_blame_state(pid_t pid, const struct adoption_control *control,
			    struct fallow_error *error)
{
	if (control->state == ADOPTION_UNWANTED)
		return error_set(
			error, -EOPNOTSUPP,
			"process %d was not started with FALLOW_COLD; see fallowctl run --cold",
			(int)pid);
	return error_set(error, control->state == ADOPTION_STOPPED ? -EAGAIN : -EOPNOTSUPP,
			 "process %d cannot have cold pages: %s", (int)pid,
			 fallow_cold_describe(control->obstacle));
}

/* Returns once a trim that began after @control was copied has ended, or the cold service has gone. */
static int trim_await(const struct process *process, struct adoption_control *control)
{
	const uint64_t begun = control->trims_begun;
	uint64_t progress = control->progress, progress_time = clock_now();
	int result = 0;

	while (!result && control->state == ADOPTION_RUNNING && control->trims_done <= begun) {
		if (control->progress != progress) {
			progress = control->progress;
			progress_time = clock_now();
		}
		if (clock_now() - progress_time > PATIENCE)
			return -ETIMEDOUT;
		clock_sleep(10 * MILLISECOND);
		result = trim_look(process, control);
	}
	return result;
}

int fallow_cold_trim(pid_t pid, struct fallow_error *error)
{
	struct adoption_control control;
	struct process process;
	int result = process_open(&process, pid, error);

	if (result)
		return result;
	result = trim_look(&process, &control);
	if (!result && control.state == ADOPTION_RUNNING)
		result = trim_visit_control(&process, &control, true);
	if (!result)
		result = trim_await(&process, &control);
	process_close(&process);
	if (result == -ETIMEDOUT)
		return error_set(error, result, "process %d is stopped, or does not answer",
				 (int)process.pid);
	if (result)
		return process_blame(&process, result, error);
	return control.state == ADOPTION_RUNNING ? 0 :
						   trim_blame_state(process.pid, &control, error);
}
