/* SPDX-License-Identifier: MIT */
/* Blocking calls. A thread that is in one for any heap of a world is so for them all. */
#include <errno.h>
#include <unwind.h>

#include "heap/mutators/handshakee.h"
#include "heap/mutators/stop.h"
#include "heap/mutators/world.h"

/* The attachment that the innermost fallow_call_blocking() is for. */
static THREAD_LOCAL struct thread *innermost_call;

void fallow_blocking_begin(struct fallow_thread *public)
{
	struct thread *thread = thread_of(public);
	struct mutator *mutator = thread->mutator;

	stop_require_allowed(thread);
	handshakee_poll(thread);
	thread->is_blocking = true;
	if (!mutator || mutator->unparkable) {
		handshakee_begin_blocking(thread);
		return;
	}
	WORLD_SAVE_STACKS(mutator);
	mutator->gc.is_blocking = true;
	world_for_each_attachment(each) {
		if (each->mutator == mutator)
			handshakee_begin_blocking(each);
	}
	gc_mutator_park(&mutator->gc);
}

void fallow_blocking_end(struct fallow_thread *public)
{
	struct thread *thread = thread_of(public);
	struct mutator *mutator = thread->mutator;
	int saved_errno;

	if (!thread->is_blocking)
		message_abort("fallow_blocking_end: the thread is not in a blocking call");
	if (innermost_call == thread)
		innermost_call = thread->outer_call;
	if (!mutator || !mutator->gc.is_blocking) {
		handshakee_end_blocking(thread);
		thread->is_blocking = false;
		return;
	}
	saved_errno = errno;
	world_for_each_attachment(each) {
		if (each->mutator == mutator)
			handshakee_end_blocking(each);
	}
	thread->is_blocking = false;
	gc_mutator_unpark(&mutator->gc);
	mutator->gc.is_blocking = false;
	world_for_each_attachment(each) {
		if (each->heap->options.shared_heap)
			relaxed_store(&each->heap->roots.holders.has_run, true);
	}
	errno = saved_errno;
}

/* The personality routine of the next function's frame. A cleanup attribute would link the unwinder into every host. */
__attribute__((used)) static _Unwind_Reason_Code
blocking_unwind(UNUSED int version, _Unwind_Action actions, UNUSED _Unwind_Exception_Class kind,
		UNUSED struct _Unwind_Exception *exception, UNUSED struct _Unwind_Context *frame)
{
	if ((actions & _UA_CLEANUP_PHASE) && innermost_call)
		fallow_blocking_end(&innermost_call->public);
	return _URC_CONTINUE_UNWIND;
}

NOINLINE void fallow_call_blocking(struct fallow_thread *thread, void (*function)(void *data),
				   void *data)
{
	/* The encoding is 32 bits, signed, from the place of the reference. */
	__asm__ volatile(".cfi_personality 0x1b, blocking_unwind");
	fallow_blocking_begin(thread);
	thread_of(thread)->outer_call = innermost_call;
	innermost_call = thread_of(thread);
	function(data);
	fallow_blocking_end(thread);
}
