/* SPDX-License-Identifier: MIT */
/*
 * A thread that awaits a page inside a system call cannot be stopped, and a tracer that reads a cold page waits for
 * the service. So the service must go on while the process is stopped. Its thread therefore hands the work to a
 * *proxy* outside the process, and stays behind as its *keeper*. The keeper recalls the proxy before its own
 * privileges change, and then starts another.
 */
#ifndef FALLOW_COLD_PROXY_H
#define FALLOW_COLD_PROXY_H

#include <signal.h>
#include <stdbool.h>

/* The signal by which the C library changes each thread's user. It also recalls a proxy. */
#define PROXY_SIGNAL (__SIGRTMIN + 1)

/* Without this there is never a proxy. */
void proxy_allow(void);

/* For any host thread: ends any proxy, and for good. */
void proxy_forbid(void);

/* For the service's thread: whether to call the next. */
bool proxy_is_due(void);

/* For that thread in a new child, which may be about to run another program. */
void proxy_put_off(void);

/* Has a proxy call @serve, and waits until that has returned, if it could be called. @signals is a signalfd for PROXY_SIGNAL. */
void proxy_run(void (*serve)(void), int signals);

/* The rest are for the service, wherever it runs. */
bool proxy_is_at_work(void);

/* Says whether the records are sound, so that the keeper could go on if the proxy were killed. */
void proxy_note_rest(bool is_resting);

/* For a proxy that has had PROXY_SIGNAL: whether that was because the process has ended, or run another program. */
bool proxy_is_orphaned(void);

/* Whether the keeper has not run for a while, as under a debugger. */
bool proxy_host_is_stopped(void);

/*
 * Has @errand run by one of the process's own threads. Returns false if it is taking long. Nothing that it uses may then be
 * touched, and no other sent, while proxy_has_errand().
 */
bool proxy_send_errand(void (*errand)(void));
bool proxy_has_errand(void);

/* Aborts the host. Both texts must be static. */
_Noreturn void proxy_abort(const char *first, const char *second);

void proxy_reset_in_child(void);

#endif
