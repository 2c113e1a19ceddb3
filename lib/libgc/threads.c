/* SPDX-License-Identifier: MIT */
/* Registering threads, their stacks, and the allocation lock. */
#include "libgc/libgc.h"

void GC_alloc_lock(void)
{
	fallow_cells_lock();
}

void GC_alloc_unlock(void)
{
	fallow_cells_unlock();
}

void *GC_call_with_alloc_lock(GC_fn_type function, void *data)
{
	void *result;

	fallow_cells_lock();
	result = function(data);
	fallow_cells_unlock();
	return result;
}

void GC_allow_register_threads(void)
{
	libgc_start();
	libgc.expects_threads = true;
	GC_parallel = libgc.helpers;
}

LIBGC_ALIAS(GC_start_mark_threads, GC_allow_register_threads);

int GC_register_my_thread(const struct GC_stack_base *base)
{
	libgc_start();
	if (fallow_cells_stack())
		return GC_DUPLICATE;
	fallow_cells_attach(base->mem_base);
	return GC_SUCCESS;
}

int GC_unregister_my_thread(void)
{
	fallow_cells_detach();
	return GC_SUCCESS;
}

int GC_thread_is_registered(void)
{
	return fallow_cells_stack() != NULL;
}

int GC_get_stack_base(struct GC_stack_base *base)
{
	base->mem_base = fallow_cells_own_bottom();
	return GC_SUCCESS;
}

void *GC_call_with_stack_base(GC_stack_base_func function, void *data)
{
	struct GC_stack_base base = { __builtin_frame_address(0) };

	return function(&base, data);
}

static struct mutator_stack *threads_own_stack(const char *function)
{
	struct mutator_stack *stack = fallow_cells_stack();

	if (!stack)
		libgc_abort("%s: this thread is not registered", function);
	return stack;
}

void *GC_get_my_stackbottom(struct GC_stack_base *base)
{
	struct mutator_stack *stack;

	libgc_start();
	stack = threads_own_stack(__func__);
	base->mem_base = *stack->bottom;
	return stack;
}

/* The caller holds the lock, or otherwise keeps collections off. */
void GC_set_stackbottom(void *handle, const struct GC_stack_base *base)
{
	const struct mutator_stack *stack = handle;

	if (!libgc.is_started)
		GC_stackbottom = base->mem_base;
	else
		*(stack ? stack : threads_own_stack(__func__))->bottom = base->mem_base;
}

void GC_register_altstack(void *ordinary, GC_word ordinary_size, void *alternate,
			  GC_word alternate_size)
{
	struct mutator_stack *stack;

	libgc_start();
	stack = threads_own_stack(__func__);
	fallow_cells_lock();
	stack->ordinary = (struct span){ ordinary, ordinary_size };
	stack->alternate = (struct span){ alternate, alternate_size };
	fallow_cells_unlock();
}

void *GC_do_blocking(GC_fn_type function, void *data)
{
	return fallow_cells_call_blocked(function, data);
}

void *GC_call_with_gc_active(GC_fn_type function, void *data)
{
	return fallow_cells_call_active(function, data);
}

void GC_stop_world_external(void)
{
	fallow_cells_lock();
	fallow_cells_stop_threads();
}

void GC_start_world_external(void)
{
	fallow_cells_resume_threads();
	fallow_cells_unlock();
}
