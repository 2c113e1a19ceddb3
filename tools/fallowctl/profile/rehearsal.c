/* SPDX-License-Identifier: MIT */
/* A filter cannot be asked which calls it kills for, so a child plays both the watcher and a process. */
#include "tools/fallowctl/profile/rehearsal.h"

#include <limits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/profile/porter.h"

/* The calls that the porter makes only as it waits, or is crowded. */
static void *rehearsal_wait_as_porter(void *has_survived)
{
	poll(NULL, 0, 0);
	shutdown(-1, SHUT_RD);
	*(bool *)has_survived = true;
	return NULL;
}

/* Exits with the number of filters, or with 0. A filter may kill just one thread, so none outlives another for long. */
static _Noreturn void rehearsal_play(void)
{
	struct porter porter;
	struct parcel *parcels;
	struct post post;
	bool has_survived = false;
	pthread_t thread;
	int filters;

	prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
	post = post_open(true);
	filters = porter_prepare(&porter, &post) ? fallow_mirror_rehearse(post.name) : -1;
	if (filters > 0 && filters <= UCHAR_MAX && porter_collect(&porter, &parcels) &&
	    !pthread_create(&thread, NULL, rehearsal_wait_as_porter, &has_survived))
		pthread_join(thread, NULL);
	_exit(has_survived ? filters : 0);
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
