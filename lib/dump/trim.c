/* SPDX-License-Identifier: MIT */
/* fallow_cold_trim(): leaves a request at the keeper's desk, and watches until it has been met. */
#include "dump/trim.h"

#include <sys/uio.h>

#include <fallow/cold.h>

#include "base/error.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "dump/envoy.h"

#define PATIENCE (30 * SECOND)

static void trim_visit_own_desk(struct adoption_control *desk, bool asks)
{
	desk->state = adoption_control.state;
	desk->trims_begun = adoption_control.trims_begun;
	desk->trims_done = adoption_control.trims_done;
	desk->progress = adoption_control.progress;
	if (asks)
		adoption_control.is_trim_wanted = true;
}

int trim_visit_desk(const struct process *process, struct adoption_control *desk, bool asks)
{
	const struct iovec here = { &asks, sizeof(asks) };
	const struct iovec there = { &process->beacon.desk->is_trim_wanted, sizeof(asks) };
	long result = 0;

	*desk = (struct adoption_control){ 0 };
	if (process->through_envoy)
		return envoy_fetch(process->pid, asks ? ENVOY_TRIM : ENVOY_DESK, SPAN_OF(desk));
	if (process->pid == getpid())
		trim_visit_own_desk(desk, asks);
	else if (!(result = PROCESS_READ(process, desk, process->beacon.desk)) && asks)
		result = sys_call(SYS_process_vm_writev, process->reader, &here, 1, &there, 1, 0);
	return result < 0 ? (int)result : 0;
}

static int trim_blame_state(pid_t pid, enum adoption_state state, struct fallow_error *error)
{
	if (state == ADOPTION_UNWANTED)
		return error_set(
			error, -EOPNOTSUPP,
			"process %d was not started with FALLOW_COLD; see fallowctl run --cold",
			(int)pid);
	if (state == ADOPTION_STOPPED)
		return error_set(
			error, -EAGAIN,
			"process %d has no pager to keep cold pages; fallowctl stat says why",
			(int)pid);
	return error_set(
		error, -EOPNOTSUPP,
		"process %d cannot have cold pages, and has said why on its standard error",
		(int)pid);
}

/* Returns once a trim that began after @desk was copied has ended, or the keeper has gone. */
static int trim_await(const struct process *process, struct adoption_control *desk)
{
	const uint64_t begun = desk->trims_begun;
	uint64_t progress = desk->progress, progress_time = clock_now();
	int result = 0;

	while (!result && desk->state == ADOPTION_RUNNING && desk->trims_done <= begun) {
		if (desk->progress != progress) {
			progress = desk->progress;
			progress_time = clock_now();
		}
		if (clock_now() - progress_time > PATIENCE)
			return -ETIMEDOUT;
		clock_sleep(10 * MILLISECOND);
		result = trim_visit_desk(process, desk, false);
	}
	return result;
}

int fallow_cold_trim(pid_t pid, struct fallow_error *error)
{
	struct adoption_control desk;
	struct process process;
	int result = process_open(&process, pid, error);

	if (result)
		return result;
	result = trim_visit_desk(&process, &desk, false);
	if (!result && desk.state == ADOPTION_RUNNING)
		result = trim_visit_desk(&process, &desk, true);
	if (!result)
		result = trim_await(&process, &desk);
	if (result == -ETIMEDOUT)
		return error_set(error, result, "process %d is stopped, or does not answer",
				 (int)process.pid);
	if (result)
		return process_blame(&process, result, error);
	return desk.state == ADOPTION_RUNNING ? 0 :
						trim_blame_state(process.pid, desk.state, error);
}
