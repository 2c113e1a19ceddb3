/* SPDX-License-Identifier: MIT */
/* The rest of libgc's functions. Left undefined, they would be the real libgc's, on an empty heap. */
#include "libgc/libgc.h"

#define MISSING(name)                                                          \
	LIBGC_EXPORT _Noreturn void missing_##name(void) __asm__("GC_" #name); \
	void missing_##name(void)                                              \
	{                                                                      \
		libgc_refuse("GC_" #name);                                     \
	}

void libgc_refuse(const char *name)
{
	libgc_abort("%s is not implemented in libfallow-gc.so", name);
}

/* These two modes can only be left off. */

void GC_set_find_leak(int is_on)
{
	if (is_on)
		libgc_refuse(__func__);
}

int GC_get_find_leak(void)
{
	return GC_find_leak;
}

void GC_set_pages_executable(int is_on)
{
	if (is_on)
		libgc_refuse(__func__);
}

int GC_get_pages_executable(void)
{
	return 0;
}

MISSING(clear_mark_bit)
MISSING(debug_change_stubborn)
MISSING(debug_end_stubborn_change)
MISSING(debug_free)
MISSING(debug_gcj_malloc)
MISSING(debug_generic_or_special_malloc)
MISSING(debug_malloc)
MISSING(debug_malloc_atomic)
MISSING(debug_malloc_atomic_ignore_off_page)
MISSING(debug_malloc_atomic_uncollectable)
MISSING(debug_malloc_ignore_off_page)
MISSING(debug_malloc_replacement)
MISSING(debug_malloc_stubborn)
MISSING(debug_malloc_uncollectable)
MISSING(debug_ptr_store_and_dirty)
MISSING(debug_realloc)
MISSING(debug_realloc_replacement)
MISSING(debug_register_displacement)
MISSING(debug_register_finalizer)
MISSING(debug_register_finalizer_ignore_self)
MISSING(debug_register_finalizer_no_order)
MISSING(debug_register_finalizer_unreachable)
MISSING(debug_strdup)
MISSING(debug_strndup)
MISSING(deinit)
MISSING(dump_finalization)
MISSING(dump_regions)
MISSING(enumerate_reachable_objects_inner)
MISSING(finalized_malloc)
MISSING(gcj_malloc)
MISSING(gcj_malloc_ignore_off_page)
MISSING(get_await_finalize_proc)
MISSING(get_debug_header_size)
MISSING(get_on_thread_event)
MISSING(get_size_map_at)
MISSING(get_stop_func)
MISSING(get_toggleref_func)
MISSING(incr_bytes_allocd)
MISSING(incr_bytes_freed)
MISSING(init_finalized_malloc)
MISSING(init_gcj_malloc)
MISSING(is_thread_suspended)
MISSING(is_tmp_root)
MISSING(is_valid_displacement)
MISSING(post_incr)
MISSING(pre_incr)
MISSING(print_free_list)
MISSING(register_describe_type_fn)
MISSING(register_disclaim_proc)
MISSING(resume_thread)
MISSING(same_obj)
MISSING(set_await_finalize_proc)
MISSING(set_on_thread_event)
MISSING(set_stop_func)
MISSING(set_toggleref_func)
MISSING(suspend_thread)
MISSING(toggleref_add)
