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
#define GC_BUILD

#include <gc/gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <gc/javaxfc.h>

#include "base/threads/atomic.h"
#include "libgc/space/cells.h"

#if GC_VERSION_MAJOR * 100 + GC_VERSION_MINOR < 802
#error "libfallow-gc.so needs the headers of libgc 8.2 or later"
#endif

/* Programs use these, although no header of libgc's declares them. */
GC_API GC_push_other_roots_proc GC_push_other_roots;
GC_API GC_abort_func GC_on_abort;
GC_API void GC_noop1(GC_word value);
GC_API void GC_incr_bytes_allocd(size_t size);
GC_API void GC_incr_bytes_freed(size_t size);

/* The headers declare these from 8.2.4. */
typedef void libgc_corrector(void **top, void *thread);
#if GC_VERSION_MAJOR * 10000 + GC_VERSION_MINOR * 100 + GC_VERSION_MICRO < 80204
GC_API void GC_set_sp_corrector(libgc_corrector *corrector);
GC_API libgc_corrector *GC_get_sp_corrector(void);
#endif

/* Defines the function @name as another name for @target, which is in the same file. */
#define LIBGC_ALIAS(name, target) typeof(target) name __attribute__((alias(#target)))

#define LIBGC_VERSION(major, minor) ((unsigned int)(major) << 16 | (unsigned int)(minor) << 8)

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
	int out, errors, log; /* file descriptors */
	bool logs_collections;
	bool dumps_regularly;
	bool prints_maps;
	bool loops_on_abort;
	bool has_no_young;
	bool never_unmaps;
	bool ignores_gcj_types;
	bool delays_frees;
	bool aborts_on_leak;
	_Atomic bool is_debugging; /* some object has had a debugging header */
	int is_executable;
	int helpers; /* GC_parallel, once the program expects threads */
	GC_word bytes_per_finalizer;
	int collects_only_when_asked;
	int trims_when_asked;
	GC_warn_proc warn;
	GC_start_callback_proc on_start;
	GC_on_collection_event_proc on_event;
	GC_on_thread_event_proc on_thread_event;
	GC_await_finalize_proc on_due;
	GC_stop_func should_stop;
	GC_toggleref_func judge_toggle;
	libgc_corrector *corrector;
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

/* The default stop function. */
int libgc_never_stop(void);

/* @should_stop, or NULL if it is the default. */
cells_stop_function *libgc_stop_function(GC_stop_func should_stop);

/* Steps of GC_init(). */
void libgc_look_for_rivals(void);
void libgc_read_environment(void);
void libgc_add_kinds(void);

/* Aborts if the real libgc has been started beside this one. */
void libgc_check_alone(void);

/* Aborts if anything that is loaded would get a name from the real libgc. */
void libgc_check_imports(void);

/* Whether @segment is the real libgc's. */
bool libgc_is_displaced(struct span segment);

/* On failure these return what the program's handler does. The first adds no padding. */
void *libgc_allocate(size_t size, unsigned int kind, struct caller caller);
void *libgc_allocate_padded(size_t size, unsigned int kind, struct caller caller);

/* Fills in a new string, which has room for a terminator; or sets errno if @copy is NULL. Returns @copy. */
char *libgc_fill_string(char *copy, const char *text, size_t length);

static inline bool libgc_is_uncollectable(unsigned int kind)
{
	return kind == KIND_UNCOLLECTABLE || kind == KIND_ATOMIC_UNCOLLECTABLE;
}

void libgc_set_procedure(unsigned int index, GC_mark_proc procedure);

/* Runs the finalizers that are due, and returns whether there were any; or tells a program that runs them itself. */
bool libgc_attend_finalizers(void);

/* For a thread from GC_pthread_create(), as it starts and as it is joined or detached. */
void libgc_note_joinable(pthread_t thread, bool is_joinable);

/* Steps of a collection. */
void libgc_judge_toggles(void);
void libgc_mark_toggles(void);
void libgc_log_collection(void);

#endif
