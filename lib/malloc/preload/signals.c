/* SPDX-License-Identifier: MIT */
/*
 * While FALLOW_PROFILE is set, a handler writes the profile before a signal's default action ends the
 * process. Runtimes look at the actions that they inherit, so these wrappers show it as the default.
 */
#include <signal.h>
#include <unistd.h>

#include "dump/ending.h"
#include "preload/rebind.h"
#include "preload/wrapper.h"

REBIND_WRAPPERS("__sysv_signal", "kill", "raise", "sigaction", "signal");

static struct wrapper sigaction_wrapper = { .name = "sigaction" };

/* Not SA_ONSTACK: Ruby has freed its alternate stack by the time that it raises the signal again. */
static const struct sigaction stand_in = { .sa_handler = fallow_fatal_handle,
					   .sa_flags = SA_RESTART };

static void signals_catch_if_default(int number)
{
	struct sigaction action;

	if (fallow_fatal_is_wanted(number) &&
	    !WRAPPER_NEXT(sigaction, &sigaction_wrapper)(number, NULL, &action) &&
	    action.sa_handler == SIG_DFL)
		WRAPPER_NEXT(sigaction, &sigaction_wrapper)(number, &stand_in, NULL);
}

__attribute__((constructor)) static void signals_init(void)
{
	signals_catch_if_default(SIGHUP);
	signals_catch_if_default(SIGINT);
	signals_catch_if_default(SIGTERM);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	const bool stands_in =
		fallow_fatal_is_wanted(number) && action && action->sa_handler == SIG_DFL;
	const int result = WRAPPER_NEXT(sigaction, &sigaction_wrapper)(
		number, stands_in ? &stand_in : action, old);

	if (!result && old && old->sa_handler == fallow_fatal_handle)
		*old = (struct sigaction){ .sa_handler = SIG_DFL };
	return result;
}

static sighandler_t signals_set(struct wrapper *wrapper, int number, sighandler_t handler)
{
	const sighandler_t old = WRAPPER_NEXT(signal, wrapper)(number, handler);

	if (handler == SIG_DFL)
		signals_catch_if_default(number);
	return old == fallow_fatal_handle ? SIG_DFL : old;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	static struct wrapper wrapper = { .name = "signal" };

	return signals_set(&wrapper, number, handler);
}

/* What signal() means in a program that is compiled as strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	static struct wrapper wrapper = { .name = "__sysv_signal" };

	return signals_set(&wrapper, number, handler);
}

/* Node's handlers have the kernel reset the action, and then raise the signal again. */
EXPORT int raise(int number)
{
	static struct wrapper wrapper = { .name = "raise" };

	signals_catch_if_default(number);
	return WRAPPER_NEXT(raise, &wrapper)(number);
}

/* Another thread could take the signal, and this one would run on while the profile is written. */
EXPORT int kill(pid_t process, int number)
{
	static struct wrapper wrapper = { .name = "kill" };
	struct sigaction action;
	sigset_t blocked;

	if (fallow_fatal_is_wanted(number) && process == getpid() &&
	    !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL &&
	    !pthread_sigmask(SIG_BLOCK, NULL, &blocked) && !sigismember(&blocked, number))
		return raise(number);
	return WRAPPER_NEXT(kill, &wrapper)(process, number);
}
