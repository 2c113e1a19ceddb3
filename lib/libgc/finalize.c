/* SPDX-License-Identifier: MIT */
/* Finalizers and disappearing links. */
#include <errno.h>
#include <string.h>

#include "libgc/libgc.h"

/*
 * A finalizer that allocates does not start on the next. But it may have left by longjmp(), so this
 * many allocations later the thread does so after all.
 */
#define NESTED_PATIENCE 4096

static _Thread_local unsigned int patience;

/* The finalizer is known by @address, and is called with the object that it names. */
static void finalize_register(const void *address, struct cell_finalizer finalizer,
			      GC_finalization_proc *old_function, void **old_data)
{
	bool is_swapped = true;

	libgc_start();
	/* The new finalizer may rely on what is stored here. */
	fallow_cells_lock();
	if (fallow_cells_find(address).span.size && !GC_find_leak)
		is_swapped = fallow_cells_swap_finalizer(address, &finalizer);
	else
		finalizer = (struct cell_finalizer){ 0 };
	if (is_swapped && old_function)
		*old_function = finalizer.function;
	if (is_swapped && old_data)
		*old_data = finalizer.data;
	fallow_cells_unlock();
	if (!is_swapped)
		libgc_complain("no memory to register a finalizer for %p", finalizer.object);
}

#define REGISTRAR(name, address, order)                                                     \
	void name(void *object, GC_finalization_proc function, void *data,                  \
		  GC_finalization_proc *old_function, void **old_data)                      \
	{                                                                                   \
		finalize_register(address,                                                  \
				  (struct cell_finalizer){ function, data, object, order }, \
				  old_function, old_data);                                  \
	}

/* An object from the GC_debug_ functions begins after its cell does. */
#define REGISTRARS(name, order)             \
	REGISTRAR(GC_##name, object, order) \
	REGISTRAR(GC_debug_##name, fallow_cells_find(object).span.start, order)

REGISTRARS(register_finalizer, FINALIZER_ORDERED)
REGISTRARS(register_finalizer_ignore_self, FINALIZER_ORDERED_NOT_SELF)
REGISTRARS(register_finalizer_no_order, FINALIZER_UNORDERED)
REGISTRARS(register_finalizer_unreachable, FINALIZER_LAST)

int GC_should_invoke_finalizers(void)
{
	return fallow_cells_has_due_finalizer();
}

int GC_invoke_finalizers(void)
{
	const unsigned int outer_patience = patience;
	struct cell_finalizer finalizer;
	int count = 0;

	for (; fallow_cells_has_due_finalizer() && fallow_cells_take_due_finalizer(&finalizer);
	     count++) {
		patience = NESTED_PATIENCE;
		finalizer.function(finalizer.object, finalizer.data);
	}
	patience = outer_patience;
	explicit_bzero(&finalizer, sizeof(finalizer));
	return count;
}

bool libgc_attend_finalizers(void)
{
	static _Atomic GC_word notified_at;
	GC_finalizer_notifier_proc notify;

	/* A callback that allocates holds the lock. */
	if (likely(!fallow_cells_has_due_finalizer()) || fallow_cells_holds_lock())
		return false;
	if (!GC_finalize_on_demand)
		return (!patience || !--patience) && GC_invoke_finalizers();
	notify = GC_finalizer_notifier;
	if (notify && atomic_exchange(&notified_at, GC_gc_no) != GC_gc_no)
		notify();
	return false;
}

void GC_finalize_all(void)
{
	do
		fallow_cells_make_finalizers_due();
	while (GC_invoke_finalizers());
}

static int finalize_status(int result)
{
	switch (result) {
	case 0:
		return GC_SUCCESS;
	case -EEXIST:
		return GC_DUPLICATE;
	case -ENOENT:
		return GC_NOT_FOUND;
	default:
		return GC_NO_MEMORY;
	}
}

static void **finalize_checked(void **link)
{
	if (!link || (uintptr_t)link % sizeof(void *))
		libgc_abort("%p cannot be a disappearing link", (void *)link);
	return link;
}

static int finalize_link(enum link_kind which, void **link, const void *target)
{
	if (unlikely(GC_find_leak))
		return GC_UNIMPLEMENTED;
	return finalize_status(fallow_cells_link(which, finalize_checked(link), target));
}

int GC_general_register_disappearing_link(void **link, const void *target)
{
	return finalize_link(LINK_SHORT, link, target);
}

int GC_register_long_link(void **link, const void *target)
{
	return finalize_link(LINK_LONG, link, target);
}

int GC_register_disappearing_link(void **link)
{
	const void *holder = fallow_cells_find(link).span.start;

	if (!holder)
		libgc_abort("GC_register_disappearing_link: %p is in no object", (void *)link);
	return GC_general_register_disappearing_link(link, holder);
}

int GC_move_disappearing_link(void **from, void **to)
{
	return finalize_status(fallow_cells_move_link(LINK_SHORT, from, finalize_checked(to)));
}

int GC_move_long_link(void **from, void **to)
{
	return finalize_status(fallow_cells_move_link(LINK_LONG, from, finalize_checked(to)));
}

int GC_unregister_disappearing_link(void **link)
{
	return !fallow_cells_unlink(LINK_SHORT, link);
}

int GC_unregister_long_link(void **link)
{
	return !fallow_cells_unlink(LINK_LONG, link);
}
