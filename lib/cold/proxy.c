/* SPDX-License-Identifier: MIT */
/* The keeper's side. It also recalls a proxy that has missed a change to the process, such as a move to another cgroup. */
#include "cold/proxy.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/own.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "service/outsider.h"
#include "store/codec.h"

#define LOOK_EVERY (200 * MILLISECOND)
#define STOPPED_AFTER SECOND
#define ERRAND_PATIENCE (5 * MILLISECOND)
#define EXIT_PATIENCE (100 * MILLISECOND)
#define EXIT_NAP (50 * MICROSECOND)

/* A host may change its user for each request. */
#define PAUSE (200 * MILLISECOND)

static _Atomic bool is_allowed;

static struct {
	struct outsider outsider;
	void (*serve)(void);
	int bell; /* an eventfd, by which the proxy wakes the keeper */
	uint64_t next_start;
	_Atomic unsigned int is_at_work;
	_Atomic bool is_resting;
	_Atomic bool is_recalled;
	_Atomic uint64_t heartbeat;
	void (*errand)(void);
	_Atomic unsigned int has_errand;
	const char *last_words[2];
} proxy;

void proxy_allow(void)
{
	outsider_prepare();
	is_allowed = true;
}

/* A filter might kill on the calls that start one. */
bool proxy_is_due(void)
{
	if (!is_allowed || proxy.is_at_work || clock_now() < proxy.next_start)
		return false;
	if (seccomp_is_active())
		proxy.next_start = NEVER;
	return proxy.next_start != NEVER;
}

/* A checksum of what a proxy inherits, and what can change without the keeper's doing. */
static uint64_t proxy_circumstances(void)
{
	struct {
		char cgroups[2 * KIB], limits[2 * KIB];
		uint64_t seccomp, device, root;
	} all = { .seccomp = (uint64_t)sys_call(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L) };
	struct stat root = { 0 };

	io_read_text("/proc/thread-self/cgroup", all.cgroups, sizeof(all.cgroups));
	io_read_text("/proc/thread-self/limits", all.limits, sizeof(all.limits));
	sys_call(SYS_newfstatat, AT_FDCWD, "/", &root, 0);
	all.device = root.st_dev;
	all.root = root.st_ino;
	return codec_checksum(&all, sizeof(all));
}

static void proxy_main(void)
{
	proxy.is_resting = false;
	proxy.serve();
	proxy.is_resting = true;
}

static void proxy_recall(void)
{
	proxy.is_recalled = true;
	outsider_signal(&proxy.outsider, PROXY_SIGNAL);
}

bool proxy_is_orphaned(void)
{
	const uint64_t deadline = clock_now() + EXIT_PATIENCE;

	/* The signal comes a moment before the keeper has gone. */
	while (!proxy.is_recalled && clock_now() < deadline) {
		if (sys_call(SYS_tgkill, proxy.outsider.host, proxy.outsider.starter, 0) == -ESRCH)
			return true;
		clock_sleep(EXIT_NAP);
	}
	return false;
}

static void proxy_do_errand(void)
{
	uint64_t rings;

	sys_call(SYS_read, proxy.bell, &rings, sizeof(rings));
	if (!proxy.has_errand)
		return;
	proxy.errand();
	proxy.has_errand = false;
	sys_futex_wake(&proxy.has_errand);
}

static void proxy_keep(int signals, uint64_t circumstances)
{
	enum {
		ENDED,
		RUNG,
		SIGNALLED
	};
	struct pollfd events[] = { [ENDED] = { .fd = proxy.outsider.pidfd, .events = POLLIN },
				   [RUNG] = { .fd = proxy.bell, .events = POLLIN },
				   [SIGNALLED] = { .fd = signals, .events = POLLIN } };

	while (!events[ENDED].revents) {
		struct timespec timeout = clock_timespec(LOOK_EVERY);
		const long ready =
			sys_call(SYS_ppoll, events, ARRAY_SIZE(events), &timeout, NULL, 0);

		proxy.heartbeat = clock_now();
		if (events[SIGNALLED].revents || !is_allowed || (ready < 0 && ready != -EINTR) ||
		    proxy_circumstances() != circumstances) {
			proxy_recall();
			return;
		}
		proxy_do_errand();
	}
}

void proxy_run(void (*serve)(void), int signals)
{
	const uint64_t circumstances = proxy_circumstances();

	proxy.outsider = (struct outsider){ .run = proxy_main, .farewell = PROXY_SIGNAL };
	proxy.serve = serve;
	proxy.bell = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC | O_NONBLOCK);
	proxy.heartbeat = clock_now();
	proxy.is_recalled = false;
	proxy.is_at_work = true;
	proxy.is_resting = true;
	if (is_allowed && signals >= 0 && proxy.bell >= 0 && !outsider_start(&proxy.outsider)) {
		proxy_keep(signals, circumstances);
		outsider_join(&proxy.outsider);
	}
	proxy.is_at_work = false;
	proxy.has_errand = false;
	sys_futex_wake(&proxy.is_at_work);
	io_close(proxy.bell);
	if (proxy.last_words[0])
		message_abort_plainly(proxy.last_words[0], proxy.last_words[1], NULL);
	if (!proxy.is_resting)
		message_abort_plainly("the process that brings cold pages back, fallow-cold, "
				      "has been killed in the middle of its work",
				      NULL);
	proxy.next_start = clock_now() + PAUSE;
}

bool proxy_is_at_work(void)
{
	return proxy.is_at_work;
}

void proxy_note_rest(bool is_resting)
{
	proxy.is_resting = is_resting;
}

bool proxy_host_is_stopped(void)
{
	return proxy.is_at_work && clock_now() > proxy.heartbeat + STOPPED_AFTER;
}

static void proxy_ring(void)
{
	const uint64_t once = 1;

	sys_call(SYS_write, proxy.bell, &once, sizeof(once));
}

bool proxy_send_errand(void (*errand)(void))
{
	const uint64_t deadline = clock_now() + ERRAND_PATIENCE;

	ASSERT(!proxy.has_errand);
	if (!proxy.is_at_work) {
		errand();
		return true;
	}
	proxy.errand = errand;
	proxy.has_errand = true;
	proxy_ring();
	while (proxy.has_errand && clock_now() < deadline)
		sys_futex_wait(&proxy.has_errand, true, deadline);
	return !proxy.has_errand;
}

bool proxy_has_errand(void)
{
	return proxy.has_errand;
}

/* Only the process's own threads can reach its standard error. */
void proxy_abort(const char *first, const char *second)
{
	if (proxy.is_at_work) {
		proxy.last_words[0] = first;
		proxy.last_words[1] = second;
		sys_call(SYS_exit_group, 0);
	}
	message_abort_plainly(first, second, NULL);
}

void proxy_put_off(void)
{
	uint64_t tracer = 0;

	proc_read_number("/proc/thread-self/status", "TracerPid:", &tracer);
	if (!tracer)
		proxy.next_start = clock_now() + PAUSE;
}

void proxy_reset_in_child(void)
{
	own_remove(proxy.outsider.stack);
	proxy = (typeof(proxy)){ 0 };
}

void proxy_forbid(void)
{
	const uint64_t deadline = clock_now() + EXIT_PATIENCE;

	if (!is_allowed || fork_shares_memory())
		return;
	is_allowed = false;
	if (proxy.is_at_work)
		proxy_recall();
	while (proxy.is_at_work && clock_now() < deadline)
		sys_futex_wait(&proxy.is_at_work, true, deadline);
}

/*
 * It would end with the process anyway, but an orphan stays a zombie where process 1 reaps none. It is left to do so if
 * another thread may be in vfork(), whose child would need it.
 */
UNLOAD_THREADS static void proxy_exit(void)
{
	siginfo_t child;

	if (proxy.is_at_work &&
	    (role_host_is_alone() ||
	     sys_call(SYS_waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT, NULL)))
		proxy_forbid();
}
