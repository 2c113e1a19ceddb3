/* SPDX-License-Identifier: MIT */
/* A filter cannot be asked which calls it kills for, so a child plays both the watcher and a process. */
#include "tools/fallowctl/profile/rehearsal.h"

#include <limits.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/profile/porter.h"

/* Exits with the number of filters, or with 0. */
static _Noreturn void rehearsal_play(void)
{
	struct porter porter;
	struct parcel *parcels;
	struct post post;
	int filters;

	prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
	post = post_open(true);
	filters = porter_start(&porter, &post) ? fallow_mirror_rehearse(post.name) : -1;
	_exit(filters > 0 && filters <= UCHAR_MAX && porter_collect(&porter, &parcels) ? filters :
											 0);
}

int rehearsal_run(void)
{
	pid_t child;
	int status;

	if (prctl(PR_GET_SECCOMP) <= 0)
		return 0;
	child = child_start();
	if (!child)
		rehearsal_play();
	status = child_wait(child, NULL);
	return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status) : -1;
}
