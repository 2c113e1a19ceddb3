/* SPDX-License-Identifier: MIT */
/* Attaches and detaches threads, and runs their blocking calls. */
#include "libgc/space/attach.h"

#include <stdlib.h>

#include "base/loader/libc.h"
#include "base/message.h"
#include "libgc/space/batch.h"
#include "libgc/space/stacks.h"
#include "libgc/space/suspend.h"

static pthread_key_t exit_key;

struct call {
	void *(*function)(void *);
	void *data;
	bool is_blocked;
};

/* The program's own destructors may use the heap, so this waits for their last round. */
static void attach_thread_exits(void *data)
{
	struct cells_mutator *self = data;

	if (++self->exit_rounds == PTHREAD_DESTRUCTOR_ITERATIONS ||
	    pthread_setspecific(exit_key, self))
		fallow_cells_detach();
}

void attach_init(void)
{
	const int error = pthread_key_create(&exit_key, attach_thread_exits);

	if (error)
		message_abort("cannot start the collector: no thread-specific key: %s",
			      message_error(-error));
}

void fallow_cells_attach(char *bottom)
{
	struct cells_mutator *self = calloc(1, sizeof(*self));

	if (!self || pthread_setspecific(exit_key, self))
		message_abort("no memory to register a thread with the collector");
	self->own = stacks_find_own();
	self->own_bottom = bottom ? bottom : self->own.bottom;
	self->stack.bottom = &self->own_bottom;
	self->thread = pthread_self();
	self->gc.id = libc_thread_id();
	fallow_cells_lock();
	suspend_admit(!list_is_empty(&cells.world.mutators));
	gc_world_add(&cells.world, &self->gc);
	mutator_update_state(self);
	fallow_cells_cache = &self->cache;
	fallow_cells_unlock();
}

void attach_empty_cache(struct cells_mutator *mutator)
{
	for (size_t kind = 0; mutator && kind < cells.kind_count; kind++) {
		for (size_t class = 0; class < CELL_CLASSES; class ++)
			batch_take_list(&mutator->cache.lists[kind][class]);
	}
}

static void attach_remove(struct cells_mutator *mutator)
{
	attach_empty_cache(mutator);
	gc_world_remove(&mutator->gc);
}

void fallow_cells_detach(void)
{
	struct cells_mutator *self = mutator_current();

	if (!self)
		return;
	pthread_setspecific(exit_key, NULL);
	fallow_cells_lock();
	fallow_cells_cache = &mutator_no_cache;
	attach_remove(self);
	fallow_cells_unlock();
	free(self);
}

void attach_enter_child(void)
{
	mutator_for_each(mutator) {
		if (mutator == mutator_current()) {
			mutator->gc.id = libc_thread_id();
			mutator->suspension = SUSPENSION_NONE;
		} else {
			attach_remove(mutator);
			free(mutator);
		}
	}
}

struct mutator_stack *fallow_cells_stack(void)
{
	struct cells_mutator *self = mutator_current();

	return self ? &self->stack : NULL;
}

/* This is entered and left with the lock held. */
static void *attach_call(void *data)
{
	const struct call *call = data;
	struct cells_mutator *self = mutator_current();
	char *const top = self->top;
	const bool was_blocked = self->gc.is_blocking;
	void *result;

	self->gc.is_blocking = call->is_blocked;
	mutator_update_state(self);
	fallow_cells_unlock();
	result = call->function(call->data);
	fallow_cells_lock();
	if (mutator_current() != self)
		message_abort("a thread was unregistered inside a call that needs it registered");
	self->gc.is_blocking = was_blocked;
	mutator_update_state(self);
	self->top = top;
	return result;
}

void *fallow_cells_call_blocked(void *(*function)(void *), void *data)
{
	void *result;

	if (!mutator_current())
		return function(data);
	fallow_cells_lock();
	result = mutator_call_spilled(attach_call, &(struct call){ function, data, true });
	fallow_cells_unlock();
	return result;
}

void *fallow_cells_call_active(void *(*function)(void *), void *data)
{
	struct cells_mutator *self = mutator_current();
	char *const frame = __builtin_frame_address(0);
	void *result;

	if (!self)
		return function(data);
	fallow_cells_lock();
	/* The thread may have been registered from a deeper frame, which has since returned. */
	if (*self->stack.bottom < frame &&
	    (span_contains(self->own.span, frame) ||
	     !span_contains(self->own.span, *self->stack.bottom - 1)))
		*self->stack.bottom = frame;
	result = attach_call(&(struct call){ function, data, false });
	fallow_cells_unlock();
	return result;
}
