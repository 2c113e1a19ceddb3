/* SPDX-License-Identifier: MIT */
/*
 * What libgc's header puts in place of the C library's functions. A thread's argument until it runs,
 * and its result until it is joined, are on no stack, so uncollectable objects hold them.
 */
#include <dlfcn.h>
#include <errno.h>

#include "libgc/libgc.h"

struct launch {
	void *(*function)(void *);
	void *argument;
};

struct legacy {
	pthread_t thread;
	void *result;
	struct legacy *next;
};

/* Oldest first, since a joined thread's id may be reused before its entry has gone. */
static struct legacy *legacies;

static bool wrappers_is_joinable(void)
{
	int state = PTHREAD_CREATE_JOINABLE;
	pthread_attr_t attributes;

	if (!pthread_getattr_np(pthread_self(), &attributes)) {
		pthread_attr_getdetachstate(&attributes, &state);
		pthread_attr_destroy(&attributes);
	}
	return state == PTHREAD_CREATE_JOINABLE;
}

static void *wrappers_bequeath(void *result)
{
	struct legacy *legacy, **end = &legacies;

	if (!GC_base(result))
		return result;
	legacy = fallow_cells_allocate(sizeof(*legacy), KIND_UNCOLLECTABLE, CALLER);
	if (!legacy)
		libgc_abort("no memory to keep a thread's result");
	*legacy = (struct legacy){ pthread_self(), result, NULL };
	fallow_cells_lock();
	while (*end)
		end = &(*end)->next;
	if (wrappers_is_joinable())
		*end = legacy;
	else
		fallow_cells_free(legacy);
	fallow_cells_unlock();
	return result;
}

/* Locked. A thread that has left nothing has no entry, though its id's next owner may. */
static void wrappers_forget(pthread_t thread, const void *const *result)
{
	for (struct legacy **link = &legacies, *legacy; (legacy = *link); link = &legacy->next) {
		if (legacy->thread == thread && (!result || legacy->result == *result)) {
			*link = legacy->next;
			fallow_cells_free(legacy);
			return;
		}
	}
}

static void *wrappers_run(void *data)
{
	struct GC_stack_base base;
	struct launch launch;

	if (GC_get_stack_base(&base) != GC_SUCCESS)
		base.mem_base = __builtin_frame_address(0);
	GC_register_my_thread(&base);
	launch = *(struct launch *)data;
	fallow_cells_free(data);
	return wrappers_bequeath(launch.function(launch.argument));
}

int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
		      void *(*function)(void *), void *argument)
{
	struct launch *launch;
	int error;

	GC_allow_register_threads();
	launch = fallow_cells_allocate(sizeof(*launch), KIND_UNCOLLECTABLE, CALLER);
	if (!launch)
		return EAGAIN;
	*launch = (struct launch){ function, argument };
	error = pthread_create(thread, attributes, wrappers_run, launch);
	if (error)
		fallow_cells_free(launch);
	return error;
}

void GC_pthread_exit(void *result)
{
	pthread_exit(wrappers_bequeath(result));
}

int GC_pthread_join(pthread_t thread, void **place)
{
	void *result;
	const int error = pthread_join(thread, &result);

	if (error)
		return error;
	if (place)
		*place = result;
	fallow_cells_lock();
	wrappers_forget(thread, (const void **)&result);
	fallow_cells_unlock();
	return 0;
}

int GC_pthread_detach(pthread_t thread)
{
	int error;

	fallow_cells_lock();
	error = pthread_detach(thread);
	if (!error)
		wrappers_forget(thread, NULL);
	fallow_cells_unlock();
	return error;
}

int GC_pthread_cancel(pthread_t thread)
{
	return pthread_cancel(thread);
}

int GC_pthread_sigmask(int how, const sigset_t *signals, sigset_t *before)
{
	sigset_t allowed;

	if (!signals || how == SIG_UNBLOCK)
		return pthread_sigmask(how, signals, before);
	allowed = *signals;
	sigdelset(&allowed, libgc.suspend_signal);
	return pthread_sigmask(how, &allowed, before);
}

/* Collections hold the loader's lock, so loading needs no care. */
void *GC_dlopen(const char *path, int flags)
{
	return dlopen(path, flags);
}
