/* SPDX-License-Identifier: MIT */
/* Makes the watcher's process, so that the command neither waits for it nor takes it along. */
#include "tools/fallowctl/profile/detach.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/launch/environment.h"
#include "tools/fallowctl/profile/interim.h"
#include "tools/fallowctl/profile/rehearsal.h"
#include "tools/fallowctl/profile/watcher.h"

/* It holds nothing of the command's but its standard error, and the place where its profile goes. */
static void detach_descriptors(const struct watch *watch)
{
	const int *sockets = watch->post.sockets, output = watch->plan->standard_output;
	int highest = STDERR_FILENO;

	if (output)
		dup2(output, STDOUT_FILENO);
	else
		child_discard(STDOUT_FILENO);
	child_discard(STDIN_FILENO);
	if (fcntl(STDERR_FILENO, F_GETFD) < 0)
		child_discard(STDERR_FILENO);
	for (enum post_route route = 0; route < POST_ROUTE_COUNT; route++)
		highest = sockets[route] > highest ? sockets[route] : highest;
	for (int fd = STDERR_FILENO + 1; fd < highest; fd++) {
		if (fd != sockets[POST_ABSTRACT] && fd != sockets[POST_IN_TMP])
			close(fd);
	}
	closefrom(highest + 1);
}

/* It outlives the signals that end the command's group or service. */
static _Noreturn void detach_main(struct watch watch)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ };

	setsid();
	prctl(PR_SET_NAME, "fallow-profile");
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	detach_descriptors(&watch);
	if (!watch.needs_interims)
		post_sweep();
	watcher_main(&watch);
	post_close(&watch.post);
	_exit(EXIT_SUCCESS);
}

/* Returns its id, or a negative number. It signals nothing as it ends, so wait() passes over it. */
static long detach_clone(const struct watch *watch)
{
	const long watcher = syscall(SYS_clone, 0L, NULL, NULL, NULL, 0L);

	if (!watcher)
		detach_main(*watch);
	return watcher;
}

/* The same, by way of a child that ends at once, so that the command does not have it among its own. */
static long detach_orphan(const struct watch *watch)
{
	long *shared =
		mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	if (shared == MAP_FAILED)
		return -1;
	*shared = -1;
	child = child_start();
	if (!child) {
		*shared = detach_clone(watch);
		_exit(EXIT_SUCCESS);
	}
	child_wait(child, NULL);
	return *shared;
}

void detach_watcher(const struct profile_plan *plan)
{
	const bool needs_interims = interim_is_needed();
	const int filters = rehearsal_run();
	struct watch watch = { plan, getpid(),
			       filters < 0 ? POST_CLOSED : post_open(needs_interims),
			       needs_interims };
	/* An orphan would come back to a namespace's first process, as an ordinary child. */
	const long watcher = (getpid() == 1 ? detach_clone : detach_orphan)(&watch);

	environment_set("FALLOW_PROFILE_KEY", text_format("%lu", watch.post.name.key));
	environment_set("FALLOW_PROFILE_FILTERS", text_format("%d", filters < 0 ? 0 : filters));
	if (watcher >= 0) {
		prctl(PR_SET_PTRACER, watcher, 0L, 0L, 0L);
		return;
	}
	warnx("warning: a process that is killed will leave no profile, since no watcher can be started");
	post_close(&watch.post);
}
