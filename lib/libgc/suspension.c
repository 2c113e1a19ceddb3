// SPDX-License-Identifier: MIT
/* Suspending one thread. As in libgc, one from GC_pthread_create() counts as registered until it is joined. */
#include <search.h>

#include "libgc/libgc.h"

/* Added to a thread's id in the tree, if it was suspended once it had ended. */
#define SUSPENDED ((uintptr_t)1)

/* A tree of the threads that are yet to be joined or detached. The lock guards it. */
static void *joinable;

static int suspension_compare(const void *first, const void *second)
{
	const uintptr_t a = (uintptr_t)first | SUSPENDED, b = (uintptr_t)second | SUSPENDED;

	return (a > b) - (a < b);
}

void libgc_note_joinable(pthread_t thread, bool is_joinable)
{
	fallow_cells_lock();
	tdelete((void *)thread, &joinable, suspension_compare);
	if (is_joinable)
		tsearch((void *)thread, &joinable, suspension_compare);
	fallow_cells_unlock();
}

static void suspension_record(pthread_t thread, bool is_suspended)
{
	void **key = tfind((void *)thread, &joinable, suspension_compare);

	if (key)
		*key = (void *)((uintptr_t)thread | (is_suspended ? SUSPENDED : 0));
}

void GC_suspend_thread(GC_SUSPEND_THREAD_ID thread)
{
	if (fallow_cells_suspend((pthread_t)thread))
		return;
	fallow_cells_lock();
	suspension_record((pthread_t)thread, true);
	fallow_cells_unlock();
}

void GC_resume_thread(GC_SUSPEND_THREAD_ID thread)
{
	fallow_cells_lock();
	fallow_cells_unsuspend((pthread_t)thread);
	suspension_record((pthread_t)thread, false);
	fallow_cells_unlock();
}

int GC_is_thread_suspended(GC_SUSPEND_THREAD_ID thread)
{
	void *const *key;
	bool is_suspended;

	fallow_cells_lock();
	key = tfind((void *)thread, &joinable, suspension_compare);
	is_suspended = (key && ((uintptr_t)*key & SUSPENDED)) ||
		       fallow_cells_is_suspended((pthread_t)thread);
	fallow_cells_unlock();
	return is_suspended;
}
