/* SPDX-License-Identifier: MIT */
/*
 * What libgc's header puts in place of the C library's functions. A thread's result is on no stack
 * until it is joined, so an uncollectable object holds it.
 */
#include <dlfcn.h>
#include <semaphore.h>

#include "libgc/libgc.h"

struct launch {
	void *(*function)(void *);
	void *argument;
	bool is_joinable;
	sem_t attached;
};

struct kept_result {
	pthread_t thread;
	void *result;
	struct kept_result *next;
};

/* Oldest first, since a joined thread's id may be reused before its entry has gone. */
static struct kept_result *kept_results;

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

static void *wrappers_keep_result(void *result)
{
	struct kept_result *kept, **end = &kept_results;

	if (!GC_base(result))
		return result;
	kept = fallow_cells_allocate(sizeof(*kept), KIND_UNCOLLECTABLE, CALLER);
	if (!kept)
		libgc_abort("no memory to keep a thread's result");
	*kept = (struct kept_result){ pthread_self(), result, NULL };
	fallow_cells_lock();
	while (*end)
		end = &(*end)->next;
	if (wrappers_is_joinable())
		*end = kept;
	else
		fallow_cells_free(kept);
	fallow_cells_unlock();
	return result;
}

/* Locked. A thread that has left nothing has no entry, though its id's next owner may. */
static void wrappers_forget(pthread_t thread, const void *const *result)
{
	for (struct kept_result **link = &kept_results, *kept; (kept = *link); link = &kept->next) {
		if (kept->thread == thread && (!result || kept->result == *result)) {
			*link = kept->next;
			fallow_cells_free(kept);
			return;
		}
	}
}

static void *wrappers_run(void *data)
{
	struct launch *launch = data;
	void *(*function)(void *), *argument;

	fallow_cells_attach(NULL);
	libgc_note_joinable(pthread_self(), launch->is_joinable);
	function = launch->function;
	argument = launch->argument;
	sem_post(&launch->attached);
	return wrappers_keep_result(function(argument));
}

/* It returns once the thread is registered, as the program may go on to suspend that. */
int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
		      void *(*function)(void *), void *argument)
{
	struct launch launch = { .function = function, .argument = argument };
	int error, cancel_state, detach_state = PTHREAD_CREATE_JOINABLE;

	if (attributes)
		pthread_attr_getdetachstate(attributes, &detach_state);
	launch.is_joinable = detach_state == PTHREAD_CREATE_JOINABLE;
	GC_allow_register_threads();
	sem_init(&launch.attached, 0, 0);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = pthread_create(thread, attributes, wrappers_run, &launch);
	while (!error && sem_wait(&launch.attached))
		continue;
	pthread_setcancelstate(cancel_state, NULL);
	sem_destroy(&launch.attached);
	return error;
}

void GC_pthread_exit(void *result)
{
	pthread_exit(wrappers_keep_result(result));
}

int GC_pthread_join(pthread_t thread, void **place)
{
	void *result;
	int error;

	/* First, while the id cannot have a new owner. */
	libgc_note_joinable(thread, false);
	error = pthread_join(thread, &result);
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
	libgc_note_joinable(thread, false);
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
