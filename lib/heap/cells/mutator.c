/* SPDX-License-Identifier: MIT */
/* Attaches, parks and detaches threads. */
#include "heap/cells/mutator.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/loader/libc.h"
#include "base/message.h"
#include "heap/cells/mark.h"
#include "heap/cells/stacks.h"
#include "heap/cells/supply.h"
#include "heap/cells/suspend.h"

struct list mutators = LIST_EMPTY_AT(mutators);
struct cells_cache mutator_no_cache;
THREAD_LOCAL struct cells_cache *fallow_cells_cache = &mutator_no_cache;

static pthread_key_t exit_key;

struct mutator_call {
	void *(*function)(void *);
	void *data;
};

/* The program's own destructors may use the heap, so this waits for their last round. */
static void mutator_exits(void *data)
{
	struct mutator *self = data;

	if (++self->exit_rounds == PTHREAD_DESTRUCTOR_ITERATIONS ||
	    pthread_setspecific(exit_key, self))
		fallow_cells_detach();
}

void mutators_init(void)
{
	const int error = pthread_key_create(&exit_key, mutator_exits);

	if (error)
		message_abort("cannot start the collector: no thread-specific key: %s",
			      message_error(-error));
}

void fallow_cells_attach(char *bottom)
{
	struct mutator *self = calloc(1, sizeof(*self));

	if (!self || pthread_setspecific(exit_key, self))
		message_abort("no memory to register a thread with the collector");
	self->own = stacks_find_own();
	self->own_bottom = bottom ? bottom : self->own.bottom;
	self->stack.bottom = &self->own_bottom;
	self->thread = pthread_self();
	self->id = libc_thread_id();
	fallow_cells_lock();
	suspend_admit(!list_is_empty(&mutators));
	list_push_back(&mutators, &self->link);
	fallow_cells_cache = &self->cache;
	fallow_cells_unlock();
}

void mutator_empty_cache(struct mutator *mutator)
{
	for (size_t kind = 0; mutator && kind < cells.kind_count; kind++) {
		for (size_t class = 0; class < CELL_CLASSES; class ++)
			supply_take_list(&mutator->cache.lists[kind][class]);
	}
}

static void mutator_unlist(struct mutator *mutator)
{
	mutator_empty_cache(mutator);
	list_remove(&mutator->link);
}

void fallow_cells_detach(void)
{
	struct mutator *self = mutator_current();

	if (!self)
		return;
	pthread_setspecific(exit_key, NULL);
	fallow_cells_lock();
	fallow_cells_cache = &mutator_no_cache;
	mutator_unlist(self);
	fallow_cells_unlock();
	free(self);
}

void mutators_enter_child(void)
{
	struct mutator *self = mutator_current();

	for (struct list *link = mutators.next, *next; link != &mutators; link = next) {
		struct mutator *mutator = container_of(link, struct mutator, link);

		next = link->next;
		if (mutator != self) {
			mutator_unlist(mutator);
			free(mutator);
			continue;
		}
		mutator->id = libc_thread_id();
		mutator->suspension = SUSPENSION_NONE;
	}
}

struct mutator_stack *fallow_cells_stack(void)
{
	struct mutator *self = mutator_current();

	return self ? &self->stack : NULL;
}

static NOINLINE void *mutator_call_below(struct mutator *self, const struct mutator_call *call)
{
	stacks_note_top(self, __builtin_frame_address(0));
	return call->function(call->data);
}

NOINLINE void *mutator_call_parked(void *(*function)(void *), void *data)
{
	struct mutator *self = mutator_current();
	char *const top = self ? self->top : NULL;
	void *result;

	if (!self)
		return function(data);
	__builtin_unwind_init();
	result = mutator_call_below(self, &(struct mutator_call){ function, data });
	self->top = top;
	return result;
}

/* Is entered and left with the lock held. */
static void *mutator_call_as(const struct mutator_call *call, bool is_blocked)
{
	struct mutator *self = mutator_current();
	char *const top = self->top;
	const bool was_blocked = self->is_blocked;
	void *result;

	self->is_blocked = is_blocked;
	fallow_cells_unlock();
	result = call->function(call->data);
	fallow_cells_lock();
	if (mutator_current() != self)
		message_abort("a thread was unregistered inside a call that needs it registered");
	self->is_blocked = was_blocked;
	self->top = top;
	return result;
}

static void *mutator_block(void *call)
{
	return mutator_call_as(call, true);
}

void *fallow_cells_call_blocked(void *(*function)(void *), void *data)
{
	void *result;

	if (!mutator_current())
		return function(data);
	fallow_cells_lock();
	result = mutator_call_parked(mutator_block, &(struct mutator_call){ function, data });
	fallow_cells_unlock();
	return result;
}

void *fallow_cells_call_active(void *(*function)(void *), void *data)
{
	struct mutator *self = mutator_current();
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
	result = mutator_call_as(&(struct mutator_call){ function, data }, false);
	fallow_cells_unlock();
	return result;
}

void mutators_keep_caches(void)
{
	mutator_for_each(mutator) {
		for (size_t i = 0; i < cells.kind_count * CELL_CLASSES; i++) {
			void **cell = mutator->cache.lists[i / CELL_CLASSES][i % CELL_CLASSES];

			for (; cell; cell = *cell)
				mark_keep(cell);
		}
	}
}
