/* SPDX-License-Identifier: MIT */
/*
 * The main thread waits and keeps the time, while another samples the processes. This process adopts
 * their orphans, so that a daemon stays in the tree.
 */
#include "tools/fallowctl/compare/monitor.h"

#include <err.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/compare/tree.h"
#include "tools/fallowctl/launch/child.h"

#define PERIOD_MIN (10 * MILLISECOND)

/* Sampling takes at most one part in so many of a core. */
#define SAMPLING_SHARE 50

/* Processes are idle while they take less than that, together. */
#define IDLE_SHARE 50

/* From SIGTERM to SIGKILL. */
#define GRACE (5 * SECOND)

#define UNREADABLE "cannot read the PSS of one of the command's processes: %s"

struct monitor {
	const struct monitor_plan *plan;
	struct pids strangers; /* all that were there before the run, with what earlier runs left */
	uint64_t start;
	int stop_event;
	_Atomic uint64_t ended_at; /* when the processes were found idle and told to end, or 0 */
	/* The rest are the sampler's until it has been joined. */
	struct tree_memory peak; /* the highest of each figure */
	uint64_t idle_pss;
	uint64_t quiet_since;
	uint64_t quiet_cpu_time; /* what the processes had taken by then */
};

static void monitor_show_quiet(uint64_t quiet_time, uint64_t wanted)
{
	char *text = text_format("idle for %lu of %lu s", quiet_time / SECOND, wanted / SECOND);

	if (wanted >= SECOND)
		command_show_progress(text);
	free(text);
}

/* The time falls when an orphan is reaped here, and the difference then wraps around. */
static bool monitor_finds_idle(struct monitor *monitor, const struct tree *tree, uint64_t now)
{
	const uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	const uint64_t cpu_time = tree_cpu_ticks(tree) * tick;

	if (cpu_time - monitor->quiet_cpu_time > tick + monitor->plan->idle_time / IDLE_SHARE) {
		monitor->quiet_since = now;
		monitor->quiet_cpu_time = cpu_time;
	}
	monitor_show_quiet(now - monitor->quiet_since, monitor->plan->idle_time);
	return now - monitor->quiet_since >= monitor->plan->idle_time && tree_is_asleep(tree);
}

static void monitor_sample(struct monitor *monitor, const struct tree *tree)
{
	const uint64_t now = clock_now();
	struct tree_memory memory;
	bool is_idle;

	if (monitor->ended_at) {
		if (now - monitor->ended_at > GRACE)
			tree_signal(tree, SIGKILL);
		return;
	}
	is_idle = monitor->plan->idle_time && monitor_finds_idle(monitor, tree, now);
	if (!is_idle && !monitor->plan->samples_pss)
		return;
	memory = tree_measure(tree);
	monitor->peak.pss = size_max(monitor->peak.pss, memory.pss);
	monitor->peak.file_discount = size_max(monitor->peak.file_discount, memory.file_discount);
	monitor->peak.result = monitor->peak.result ?: memory.result;
	if (is_idle) {
		monitor->idle_pss = memory.pss;
		monitor->ended_at = now;
		tree_signal(tree, SIGTERM);
	}
	if (is_idle && memory.result)
		command_fail(EXIT_FAILURE, UNREADABLE, strerror(-memory.result));
}

static void *monitor_sample_until_stopped(void *data)
{
	struct monitor *monitor = data;
	struct pollfd stop = { .fd = monitor->stop_event, .events = POLLIN };
	struct timespec pause = clock_timespec(PERIOD_MIN);

	while (ppoll(&stop, 1, &pause, NULL) <= 0) {
		const uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
		struct tree tree = tree_find(&monitor->strangers);

		monitor_sample(monitor, &tree);
		free(tree.tasks);
		pause = clock_timespec(
			size_max(PERIOD_MIN,
				 SAMPLING_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - before)));
	}
	return NULL;
}

static bool monitor_samples(const struct monitor *monitor)
{
	return monitor->plan->samples_pss || monitor->plan->idle_time;
}

struct monitor *monitor_begin(const struct monitor_plan *plan)
{
	struct monitor *monitor = command_require_memory(calloc(1, sizeof(*monitor)));

	monitor->plan = plan;
	if (monitor_samples(monitor)) {
		monitor->stop_event = eventfd(0, EFD_CLOEXEC);
		if (monitor->stop_event < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1))
			command_fail(EXIT_FAILURE, "cannot watch the command's processes: %m");
		pids_add_every_process(&monitor->strangers);
	}
	monitor->start = monitor->quiet_since = clock_now();
	return monitor;
}

static void outcome_add_usage(struct outcome *outcome, const struct rusage *usage)
{
	outcome->cpu_seconds += (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
				(double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
	outcome->peak_rss_bytes = size_max(outcome->peak_rss_bytes, (size_t)usage->ru_maxrss * KIB);
}

/* Waits for any child to end, and returns its id. It is reaped here unless it is the @command. */
static pid_t monitor_reap(const struct monitor *monitor, pid_t command, struct outcome *outcome)
{
	siginfo_t ended = { 0 };
	struct rusage usage;

	if (waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT | __WALL) && errno != EINTR)
		command_fail(EXIT_FAILURE, "cannot wait for the command: %m");
	/* The signal that ends an idle run leaves parents no time to wait for their children. */
	if (ended.si_pid && ended.si_pid != command &&
	    wait4(ended.si_pid, NULL, __WALL, &usage) > 0 && monitor->plan->idle_time &&
	    !pids_has(&monitor->strangers, ended.si_pid))
		outcome_add_usage(outcome, &usage);
	return ended.si_pid;
}

static void monitor_await_orphans(const struct monitor *monitor, struct outcome *outcome)
{
	const sighandler_t inherited = signal(SIGCHLD, SIG_DFL);

	for (;;) {
		const struct tree tree = tree_find(&monitor->strangers);

		free(tree.tasks);
		if (!tree.count)
			break;
		monitor_reap(monitor, 0, outcome);
	}
	signal(SIGCHLD, inherited);
}

/*
 * Samples can miss the peak, but the kernel knows that of the largest process. The whole tree's was
 * at least that, less the share of its files that was charged to others.
 */
static void monitor_conclude(const struct monitor *monitor, struct outcome *outcome)
{
	const struct tree_memory *peak = &monitor->peak;

	if (peak->result)
		warnx("warning: " UNREADABLE, strerror(-peak->result));
	else if (peak->pss)
		outcome->peak_pss_bytes = (double)size_max(
			peak->pss, size_excess(outcome->peak_rss_bytes, peak->file_discount));
	if (monitor->ended_at)
		outcome->idle_pss_bytes = (double)monitor->idle_pss;
}

struct outcome monitor_await(struct monitor *monitor, pid_t child)
{
	struct outcome outcome = { .peak_pss_bytes = NAN, .idle_pss_bytes = NAN };
	const bool samples = monitor_samples(monitor);
	struct rusage usage;
	pthread_t sampler;

	if (samples &&
	    (errno = pthread_create(&sampler, NULL, monitor_sample_until_stopped, monitor)))
		command_fail(EXIT_FAILURE, "cannot start a thread: %m");
	while (monitor_reap(monitor, child, &outcome) != child)
		;
	outcome.status = child_wait(child, &usage);
	outcome.wall_seconds = (double)(clock_now() - monitor->start) / SECOND;
	outcome_add_usage(&outcome, &usage);
	if (monitor->ended_at)
		outcome.status = 0;
	if (monitor->plan->idle_time && !outcome.status)
		monitor_await_orphans(monitor, &outcome);
	if (samples) {
		eventfd_write(monitor->stop_event, 1);
		pthread_join(sampler, NULL);
		close(monitor->stop_event);
		monitor_conclude(monitor, &outcome);
	}
	pids_free(&monitor->strangers);
	free(monitor);
	return outcome;
}
