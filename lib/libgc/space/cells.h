/* SPDX-License-Identifier: MIT */
/*
 * The conservative space, as libfallow-gc.so sees it. Its objects are cells: a cell has no header and never moves,
 * and any word that points into one keeps it alive. A process has one such space, which lives in libfallow.so.
 *
 * "Locked" marks the calls that need fallow_cells_lock(). A collection holds that lock throughout.
 */
#ifndef FALLOW_LIBGC_SPACE_CELLS_H
#define FALLOW_LIBGC_SPACE_CELLS_H

#include <pthread.h>

#include <fallow/heap.h>

#include "base/data/span.h"
#include "base/loader/loader.h"

#define CELL_GRANULE ((size_t)16)
#define CELL_KINDS_MAX 24

/* Up to this size, a cell's class is its number of granules. */
#define CELL_EXACT_MAX ((size_t)512)
#define CELL_CLASSES 49

/* A larger cell has no class, and a slab to itself. */
#define CELL_CLASSED_MAX (8 * KIB)

/* A cell whose size is a multiple of a power of two up to this is aligned to that. */
#define CELL_ALIGNMENT_MAX (4 * KIB)

struct gc_tracer;

enum cell_scan {
	CELL_SCAN_NOTHING,
	CELL_SCAN_WORDS,
	CELL_SCAN_CALLBACK,
};

struct cell_kind {
	enum cell_scan scan;
	void (*callback)(struct gc_tracer *tracer, struct span cell, uintptr_t data);
	uintptr_t data;
	bool is_cleared;
	bool is_rooted; /* it lives until it is freed */
	bool is_opaque; /* the callback is the program's, and may read more than the cell */
};

/* A disclaimer is asked about each dead cell of its kind, and may keep the cell. */
struct cell_disclaimer {
	int (*keeps)(void *cell);
	bool needs_contents; /* so what a dead cell refers to lives for one more collection */
};

/* A collection is abandoned as soon as this returns other than 0. NULL never abandons one. */
typedef int cells_stop_function(void);

enum cells_event {
	CELLS_BEGIN,
	CELLS_STOPPING,
	CELLS_STOPPED,
	CELLS_MARKING,
	CELLS_MARKED,
	CELLS_RESUMING,
	CELLS_RESUMED,
	CELLS_SWEEPING, /* what is unmarked now is about to be freed */
	CELLS_SWEPT,
	CELLS_END,     /* not if it is abandoned */
	CELLS_RESIZED, /* the size may have changed; this comes outside any collection */
};

enum cells_thread_event {
	CELLS_THREAD_STOPPED,
	CELLS_THREAD_RESUMED,
};

struct cells_policy {
	bool may_collect;
	bool may_collect_unasked;
	bool may_premark;
	bool scans_libraries;
	bool opaque_is_thread_safe;
	bool grows_only_when_full;
	bool keeps_empty_blocks;
	cells_stop_function *should_stop; /* for collections that were not asked for */
	size_t finalizer_weight; /* finalizers are dense if there is one for so many bytes; 0 ignores them */
	size_t divisor;		 /* libgc's GC_free_space_divisor */
	size_t least_headroom;
	size_t most_young; /* young collections between two full ones */
	size_t markers;	   /* or 0 for the default */
};

/* All are called with the lock held. */
struct cells_client {
	struct cells_policy (*policy)(void);
	void (*notify)(enum cells_event event);
	bool (*wants_segment)(const char *library, struct span segment);
	void (*mark_roots)(void);
	void (*notify_of_thread)(enum cells_thread_event event, pthread_t thread);
	void (*notify_of_due)(void *object);

	/* For a thread that was stopped at @top: where the frames on the stack of its bottom begin. */
	char *(*correct_top)(char *top, pthread_t thread);
};

/* A thread's free cells, linked through their first words and otherwise cleared if their kind is. */
struct cells_cache {
	void *lists[CELL_KINDS_MAX][CELL_CLASSES];
};

/* Always empty on a thread that is not attached. */
PRIVATE_API extern THREAD_LOCAL struct cells_cache *fallow_cells_cache;

/* The list stays whole throughout, since a signal may stop the thread at any instruction. */
static ALWAYS_INLINE void *cells_pop(void **list)
{
	void **cell = *list;

	*list = *cell;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*cell = NULL;
	return cell;
}

/* The lock is recursive. */
PRIVATE_API void fallow_cells_lock(void);
PRIVATE_API void fallow_cells_unlock(void);
PRIVATE_API bool fallow_cells_holds_lock(void);

/* Locked. Aborts if it cannot. */
PRIVATE_API void fallow_cells_start(const struct cells_client *client);

/* Locked. Kinds are numbered from 0. Returns -1 if there are too many. */
PRIVATE_API int fallow_cells_add_kind(const struct cell_kind *kind);

/* Locked. False if there is no such kind. */
PRIVATE_API bool fallow_cells_set_disclaimer(unsigned int kind, struct cell_disclaimer disclaimer);

/* Locked. Lets code run in every cell from now on. Aborts if the kernel refuses. */
PRIVATE_API void fallow_cells_allow_code(void);

/* The size of the cell that would hold @size bytes, which is at most CELL_CLASSED_MAX. */
PRIVATE_API size_t fallow_cells_round(size_t size);

/* NULL if there is no room even after collecting. */
PRIVATE_API void *fallow_cells_allocate(size_t size, unsigned int kind, struct caller caller);

/* Likewise, but stores a list of cells. Whatever is to keep them alive must lead through *@list. */
PRIVATE_API void fallow_cells_allocate_many(size_t size, unsigned int kind, void **list,
					    struct caller caller);

struct cell_freed {
	size_t size;
	unsigned int kind;
};

/* Takes any address in the cell. */
PRIVATE_API struct cell_freed fallow_cells_free(void *address);

struct cell_facts {
	struct span span; /* empty if no allocated cell is there */
	unsigned int kind;
	bool is_in_heap;
	bool is_marked; /* by the collection under way, or else by the last */
};

PRIVATE_API struct cell_facts fallow_cells_find(const void *address);

enum cells_selection {
	CELLS_MARKED_ONES,
	CELLS_UNMARKED_ONES,
};

typedef void cells_visitor(struct span cell, void *data);

/* Locked. @visit must neither allocate nor free a cell. */
PRIVATE_API void fallow_cells_visit(enum cells_selection selection, cells_visitor *visit,
				    void *data);

/* Locked. Sets a cell's mark without scanning it, or clears it. */
PRIVATE_API void fallow_cells_set_mark(const void *address, bool is_marked);
PRIVATE_API bool fallow_cells_is_marked(const void *address);

enum cells_request {
	CELLS_IF_DUE,
	CELLS_FULL,
	CELLS_FULL_AND_TRIM,
};

/* Returns whether it collected. CELLS_IF_DUE takes the policy's stop function in place of @should_stop. */
PRIVATE_API bool fallow_cells_collect(enum cells_request request, cells_stop_function *should_stop,
				      struct caller caller);

/* Does some of a collection that is marking beside the program. Returns whether there is more to do. */
PRIVATE_API bool fallow_cells_advance(void);

/* Locked. No other thread reads a cell after this, until the policy allows collections again. */
PRIVATE_API void fallow_cells_hold_markers(void);

/* Locked. Lets the heap reach @size more bytes before it collects; false if that passes the limit. */
PRIVATE_API bool fallow_cells_widen(size_t size);
PRIVATE_API void fallow_cells_set_limit(size_t limit);

struct cells_stats {
	size_t size;	  /* what the heap may reach before it collects, or has passed */
	size_t largest;	  /* that @size has ever been */
	size_t committed; /* in blocks */
	size_t used;	  /* now */
	size_t live;	  /* after the last collection */

	size_t freed;	  /* by the program, since that collection */
	size_t reclaimed; /* by that collection */
	uint64_t allocated;
	uint64_t allocated_before; /* by the time of the last collection */
	uint64_t reclaimed_in_all;
	uint64_t pause;
	uint64_t full_pauses;
	enum fallow_collection kind;
};

/* The statistics agree with each other only while locked. */
PRIVATE_API struct cells_stats fallow_cells_stats(void);

/* Adds to the statistics what the program has handed out or taken back by itself. */
PRIVATE_API void fallow_cells_count(size_t allocated, size_t freed);

/* For a kind's callback. */
PRIVATE_API void fallow_cells_mark(struct gc_tracer *tracer, const void *address);
PRIVATE_API void fallow_cells_mark_words(struct gc_tracer *tracer, struct span words);

/* For the client's mark_roots(). */
PRIVATE_API void fallow_cells_mark_roots(struct span roots);

enum cells_ranges {
	CELLS_ROOTS,
	CELLS_EXCLUSIONS, /* from roots and data segments */
};

/* Locked. Removal takes the ranges that lie wholly inside @span. */
PRIVATE_API void fallow_cells_add_range(enum cells_ranges which, struct span span);
PRIVATE_API void fallow_cells_remove_ranges(enum cells_ranges which, struct span span);

/* Whether @address is in a segment that the loader has mapped and that collections scan. */
PRIVATE_API bool fallow_cells_is_in_segment(const void *address);

/* What the program says of a thread's stack. The variable that @bottom points to is read at each collection. */
struct mutator_stack {
	char **bottom;
	struct span alternate; /* its signal stack, if the program has named one, */
	struct span ordinary;  /* and what to scan as well while the thread is on it */
};

/* The calling thread's, or NULL. Change it only while locked. */
PRIVATE_API struct mutator_stack *fallow_cells_stack(void);

/* The cold end of the stack that the calling thread was started on. */
PRIVATE_API char *fallow_cells_own_bottom(void);

/*
 * Has collections stop and scan the calling thread, until it exits or detaches. @bottom is NULL for
 * that of its own stack. Aborts if it cannot.
 */
PRIVATE_API void fallow_cells_attach(char *bottom);
PRIVATE_API void fallow_cells_detach(void);

/* Calls @function while collections do not stop the thread; or, inside such a call, while they do again. */
PRIVATE_API void *fallow_cells_call_blocked(void *(*function)(void *), void *data);
PRIVATE_API void *fallow_cells_call_active(void *(*function)(void *), void *data);

/* Locked. The signal must be set before a second thread attaches. */
PRIVATE_API void fallow_cells_set_signal(int number);
PRIVATE_API void fallow_cells_stop_threads(void);
PRIVATE_API void fallow_cells_resume_threads(void);

/* False if the thread is not attached. A blocked one is suspended once it needs the heap. */
PRIVATE_API bool fallow_cells_suspend(pthread_t thread);

/* Locked. */
PRIVATE_API void fallow_cells_unsuspend(pthread_t thread);
PRIVATE_API bool fallow_cells_is_suspended(pthread_t thread);

/* A weak link is cleared when its target dies: a short one before finalizers may resurrect that, a long one after. */
enum link_kind {
	LINK_SHORT,
	LINK_LONG,
	LINK_KINDS,
};

/* These return 0, -EEXIST if the link is known (the first still sets its target), -ENOENT or -ENOMEM. */
PRIVATE_API int fallow_cells_link(enum link_kind which, void **link, const void *target);
PRIVATE_API int fallow_cells_move_link(enum link_kind which, void **from, void **to);
PRIVATE_API int fallow_cells_unlink(enum link_kind which, void **link);

enum finalizer_order {
	FINALIZER_UNORDERED,
	FINALIZER_ORDERED,	    /* what the object reaches is finalized after it */
	FINALIZER_ORDERED_NOT_SELF, /* likewise, but its pointers to itself do not count */
	FINALIZER_LAST,		    /* and it also waits for unordered objects that reach it */
};

struct cell_finalizer {
	void (*function)(void *object, void *data); /* NULL for none */
	void *data;
	void *object;
	enum finalizer_order order;
};

/* Locked. Exchanges *@finalizer with the one at @address, in a cell. False, and no change, if there is no memory. */
PRIVATE_API bool fallow_cells_swap_finalizer(const void *address, struct cell_finalizer *finalizer);
PRIVATE_API bool fallow_cells_has_due_finalizer(void);
PRIVATE_API bool fallow_cells_take_due_finalizer(struct cell_finalizer *finalizer);
PRIVATE_API void fallow_cells_make_finalizers_due(void);

/* Locked, and outside a collection. Aborts unless all of the space's tables agree. */
PRIVATE_API void fallow_cells_check(void);

#endif
