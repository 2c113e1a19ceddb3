/* SPDX-License-Identifier: MIT */
/* Wraps the GNU C library's fork(), so that a signal handler may still call it once Fallow has had a thread. */
#include "base/threads/fork.h"

#include <unistd.h>

#include "base/port/port.h"
#include "preload/rebind.h"
#include "preload/wrapper.h"

REBIND_WRAPPERS("fork");

/* The name by which a static program still reaches the C library's. */
pid_t linked_fork(void) __asm__("__fork");

/*
 * Once a process has had a second thread, the C library's fork() takes a lock. A signal handler that
 * forked again meanwhile would wait for it forever, so the nested call uses _Fork().
 */
EXPORT_WEAK pid_t fork(void)
{
	static struct wrapper wrapper = { .name = "fork" };
	static THREAD_LOCAL bool is_forking;
	pid_t (*const next)(void) = (void *)wrapper_next(&wrapper) ?: (void *)linked_fork;
	pid_t child;

	if (is_forking)
		return _Fork();
	if (port_is_single_threaded())
		return next();
	is_forking = true;
	child = fallow_fork_call(next);
	is_forking = false;
	return child;
}
