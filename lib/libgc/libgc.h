/* SPDX-License-Identifier: MIT */
/*
 * What the files of libfallow-gc.so share. libgc's own headers declare its names, so that the
 * compiler checks every definition here against them.
 */
#ifndef FALLOW_LIBGC_LIBGC_H
#define FALLOW_LIBGC_LIBGC_H

#include <signal.h>

#define LIBGC_EXPORT __attribute__((visibility("default")))

#define GC_API extern LIBGC_EXPORT
#define GC_ATTR_DEPRECATED
#define GC_ATTR_NONNULL(index)
#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS

#include <gc/gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <gc/javaxfc.h>

#include "base/atomic.h"
#include "heap/cells/cells.h"

#if GC_VERSION_MAJOR * 100 + GC_VERSION_MINOR < 802
#error "libfallow-gc.so needs the headers of libgc 8.2 or later"
#endif

/* Programs use these, although no header of libgc's declares them. */
GC_API GC_push_other_roots_proc GC_push_other_roots;
GC_API GC_abort_func GC_on_abort;
GC_API void GC_noop1(GC_word value);

/* The first four have libgc's numbers. */
enum libgc_kind {
	KIND_ATOMIC = GC_I_PTRFREE,
	KIND_NORMAL = GC_I_NORMAL,
	KIND_UNCOLLECTABLE,
	KIND_ATOMIC_UNCOLLECTABLE,
	KIND_TYPED,
	KIND_TYPED_ARRAY,
};

/* The settings that libgc keeps in no exported variable. */
struct libgc {
	_Atomic bool is_started;
	_Atomic bool expects_threads;
	size_t padding; /* a byte, if a pointer just past an object must keep it */
	size_t limit;	/* or 0 */
	size_t least_headroom;
	unsigned int markers;
	int suspend_signal;
	int restart_signal;
	int log;
	bool logs_collections;
	bool has_no_young;
	int collects_only_when_asked;
	int trims_when_asked;
	GC_warn_proc warn;
	GC_start_callback_proc on_start;
	GC_on_collection_event_proc on_event;
	GC_has_static_roots_func has_static_roots;
};

extern __attribute__((visibility("hidden"))) struct libgc libgc;
extern const struct cells_client libgc_client;

static inline void libgc_start(void)
{
	if (unlikely(!libgc.is_started))
		GC_init();
}

void libgc_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
COLD _Noreturn void libgc_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));
COLD _Noreturn void libgc_refuse(const char *name);

/* Steps of GC_init(). */
void libgc_read_environment(void);
void libgc_add_kinds(void);

/* Aborts if the real libgc has been started beside this one. */
void libgc_check_alone(void);

/* Whether @segment is the real libgc's. */
bool libgc_is_displaced(struct span segment);

/* Adds no padding. On failure, returns what the program's handler does. */
void *libgc_allocate(size_t size, unsigned int kind, struct caller caller);

/* Runs the finalizers that are due, or tells the program of them if it runs them itself. */
void libgc_attend_finalizers(void);

void libgc_log_collection(void);

#endif
