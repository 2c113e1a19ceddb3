/* SPDX-License-Identifier: MIT */
/*
 * Garbage-collected heaps. A process may have any number. A local heap is used by one thread at a
 * time, and collects without stopping any other; its objects must not refer to another's.
 *
 * A shared heap is used by many threads at once, and any object in it may pass to any of them.
 * Local heaps that name it may refer to its objects, but never the other way round.
 * Collecting it stops every thread attached to it or to them. For such a thread, attaching,
 * detaching, creating or destroying those heaps, and fork(), are safepoints; and it must declare any
 * call in which it may wait.
 */
#ifndef FALLOW_HEAP_H
#define FALLOW_HEAP_H

#include <stdbool.h>

#include <fallow/object.h>
#include <fallow/space.h>
#include <fallow/stats.h>

FALLOW_BEGIN

/* Names the layouts and sequences that the inline functions use, and that a JIT may emit. */
#define FALLOW_FAST_PATH_VERSION 1

/* As a pause goal: every collection stops the heap's threads until it is done. */
#define FALLOW_NO_PAUSE_GOAL UINT64_MAX

struct fallow_heap;

/**
 * struct fallow_heap_options - How a heap is set up. Zero is the default for every field.
 * @size: The size of this struct.
 * @limit: The most bytes that its regions may take, from 1 MiB. A cgroup's limit applies too.
 * @tag_mask: A value is a reference if its bits under this mask are @tag, and its address is not 0.
 *	The address is bits 3 to 47; on x86-64 the mask may take bit 47. Other bits are preserved.
 * @tag: See @tag_mask.
 * @cleared: What a weak slot or reference holds once its object has died.
 * @data: Passed to the callbacks.
 * @visit_roots: Reports the embedder's own roots with fallow_visit() and its kin. It may be called
 *	several times in one collection, and on any thread.
 * @out_of_memory: Called when even a full collection has not made room for @size bytes in @space,
 *	or when one old collection after another has made next to none.
 *	The limits have then been raised by 2 MiB, until memory is dropped. It may allocate or longjmp.
 * @mark_threads: The most threads that trace a large heap, with the caller. The default is one for
 *	each CPU, up to 8.
 * @scan_stacks: Whether anything on the C stack that points into an object keeps it alive and pinned.
 * @is_shared: Whether this is a shared heap.
 * @barrier_free: Whether stores need no barrier. The kernel then says which pages have been written;
 *	where it cannot, every collection is an old one. Slots must lie inside their objects.
 * @shared_heap: The shared heap that this local one may refer to. It must tag values alike.
 * @growth_factor: How many times its live data the heap may grow to, from 1.1 to 64. It may always
 *	grow by 16 MiB. The default is 2 without a @limit, and about 4 with one.
 * @soft_limit: The heap collects more often to stay under this many bytes, and passes them only if
 *	that would leave less room than a tenth of the live data.
 * @initial_size: Allocation starts no old collection until the old objects take this many bytes.
 * @nursery_size: How much is allocated between collections, from 256 KiB. By default that follows
 *	how much survives.
 * @pause_goal_ns: How long a pause should be at most, from 100 microseconds; or
 *	%FALLOW_NO_PAUSE_GOAL. The default is FALLOW_PAUSE, or else 30 milliseconds.
 * @refers_outside: Whether a reference may be to memory outside every heap, such as a compiler's
 *	constant. That counts as alive, and is never read: any slots in it must be roots. A shared heap
 *	and its local ones must agree on this.
 */
struct fallow_heap_options {
	size_t size;
	size_t limit;
	fallow_value tag_mask;
	fallow_value tag;
	fallow_value cleared;
	void *data;
	void (*visit_roots)(struct fallow_visitor *visitor, void *data);
	void (*out_of_memory)(struct fallow_thread *thread, size_t size, enum fallow_space space,
			      void *data);
	size_t mark_threads;
	bool scan_stacks;
	bool is_shared;
	bool barrier_free;
	struct fallow_heap *shared_heap;
	double growth_factor;
	size_t soft_limit;
	size_t initial_size;
	size_t nursery_size;
	uint64_t pause_goal_ns;
	bool refers_outside;
};

/**
 * enum fallow_collection - How much a collection does.
 * @FALLOW_COLLECT_YOUNG: Frees young objects, and promotes those that survive.
 * @FALLOW_COLLECT_OLD: Frees objects in every space, and evacuates regions if many are sparse.
 * @FALLOW_COLLECT_FULL: Also compacts whatever can move.
 */
enum fallow_collection {
	FALLOW_COLLECT_YOUNG,
	FALLOW_COLLECT_OLD,
	FALLOW_COLLECT_FULL,
};

/**
 * struct fallow_heap_stats - A heap's figures.
 * @size: Set by the caller to the size of this struct.
 * @limit_bytes: Its limit, with any overshoot; SIZE_MAX for none.
 * @committed_bytes: In its regions. Only compaction passes the limit, briefly and by about 2%.
 * @peak_committed_bytes: The most that has been.
 * @used_bytes: In objects that have not been collected, and in allocation buffers.
 * @allocated_bytes: Total handed out.
 * @moved_bytes: Total that collections have copied.
 * @native_bytes: The sizes of the native pointers and the code that its objects own.
 * @nursery_bytes: How much may now be allocated between collections.
 * @young_collections: How many there have been.
 * @old_collections: Likewise.
 * @full_collections: Likewise.
 * @pause_ns: Their total length, with the time that threads took to stop.
 * @longest_pause_ns: The longest of them.
 * @concurrent_collections: How many of the old collections marked beside the program.
 * @assist_ns: The total time that its threads have spent marking, outside pauses.
 * @pause_counts: How many pauses there have been of each length; see FALLOW_PAUSE_BOUND_NS().
 */
struct fallow_heap_stats {
	size_t size;
	uint64_t limit_bytes;
	uint64_t committed_bytes;
	uint64_t peak_committed_bytes;
	uint64_t used_bytes;
	uint64_t allocated_bytes;
	uint64_t moved_bytes;
	uint64_t native_bytes;
	uint64_t nursery_bytes;
	uint64_t young_collections;
	uint64_t old_collections;
	uint64_t full_collections;
	uint64_t pause_ns;
	uint64_t longest_pause_ns;
	uint64_t concurrent_collections;
	uint64_t assist_ns;
	uint64_t pause_counts[FALLOW_PAUSE_BUCKETS];
};

/**
 * struct fallow_space_stats - The figures of one space in a heap.
 * @size: Set by the caller to the size of this struct.
 * @limit_bytes: Its own limit; SIZE_MAX for none.
 * @committed_bytes: In its regions. Young objects may also fill holes in the old space's.
 * @used_bytes: In its objects that have not been collected, and in allocation buffers.
 * @allocated_bytes: Total allocated in it, without what was promoted into it.
 */
struct fallow_space_stats {
	size_t size;
	uint64_t limit_bytes;
	uint64_t committed_bytes;
	uint64_t used_bytes;
	uint64_t allocated_bytes;
};

/**
 * fallow_heap_create_versioned() - Create a heap for code that has fast paths of its own.
 * @version: The %FALLOW_FAST_PATH_VERSION that they follow.
 * @options: How to set it up, or NULL.
 * @error: Receives the cause of a failure.
 *
 * Return: the heap, or NULL.
 */
FALLOW_API struct fallow_heap *
fallow_heap_create_versioned(unsigned int version, const struct fallow_heap_options *options,
			     struct fallow_error *error);

/**
 * fallow_heap_create() - Create a heap.
 * @options: How to set it up, or NULL.
 * @error: Receives the cause of a failure.
 *
 * Return: the heap, or NULL.
 */
FALLOW_INLINE struct fallow_heap *fallow_heap_create(const struct fallow_heap_options *options,
						     struct fallow_error *error)
{
	return fallow_heap_create_versioned(FALLOW_FAST_PATH_VERSION, options, error);
}

/**
 * fallow_heap_destroy() - Free a heap, its contexts and everything in it.
 * @heap: The heap, or NULL. No thread may be attached.
 *
 * The deleters of its native pointers run. Finalizers do not.
 */
FALLOW_API void fallow_heap_destroy(struct fallow_heap *heap);

/**
 * fallow_attach() - Start to use a heap from the calling thread.
 * @heap: The heap.
 * @error: Receives the cause of a failure: EBUSY if another thread has this local heap.
 *
 * A thread may be attached to several heaps, of which only one shared heap and its local ones. It is
 * detached from them when it exits, after the first round of its thread-specific destructors.
 *
 * Return: what this thread passes to the heap's functions, or NULL.
 */
FALLOW_API struct fallow_thread *fallow_attach(struct fallow_heap *heap,
					       struct fallow_error *error);

/**
 * fallow_detach() - Stop using a heap, and drop the thread's own handles and local references.
 * @thread: The calling thread, or NULL.
 */
FALLOW_API void fallow_detach(struct fallow_thread *thread);

/**
 * fallow_last_error() - Find out why an allocation, or the making of a reference, last failed.
 * @thread: The calling thread.
 *
 * Return: the cause, whose code is 0 if nothing has failed.
 */
FALLOW_API const struct fallow_error *fallow_last_error(const struct fallow_thread *thread);

/**
 * fallow_add_roots() - Make an array of slots outside the heap a root. They need no barrier.
 * @thread: The calling thread.
 * @slots: The array.
 * @count: Its length. Adding the same array again changes that.
 *
 * Return: 0, -EINVAL or -ENOMEM.
 */
FALLOW_API int fallow_add_roots(struct fallow_thread *thread, fallow_value *slots, size_t count);

/**
 * fallow_remove_roots() - Undo fallow_add_roots().
 * @thread: The calling thread.
 * @slots: The array.
 *
 * Return: 0, or -ENOENT if it is not a root.
 */
FALLOW_API int fallow_remove_roots(struct fallow_thread *thread, fallow_value *slots);

/**
 * fallow_add_conservative_roots() - Have a range outside the heap scanned as a C stack would be.
 * @thread: The calling thread.
 * @start: The range. Each aligned word that points into an object keeps that alive and pinned.
 * @size: Its length in bytes. Adding the same @start again changes that.
 *
 * Return: 0, -EINVAL or -ENOMEM.
 */
FALLOW_API int fallow_add_conservative_roots(struct fallow_thread *thread, const void *start,
					     size_t size);

/**
 * fallow_remove_conservative_roots() - Undo fallow_add_conservative_roots().
 * @thread: The calling thread.
 * @start: The range.
 *
 * Return: 0, or -ENOENT if it is not a root.
 */
FALLOW_API int fallow_remove_conservative_roots(struct fallow_thread *thread, const void *start);

/**
 * fallow_collect() - Collect now. A full collection also gives the kernel back what it frees.
 * @thread: The calling thread.
 * @kind: The least that is to be done.
 *
 * An old or full collection is done in one pause, whatever the pause goal.
 *
 * Return: 0, -EBUSY where collection is forbidden, or -EINVAL.
 */
FALLOW_API int fallow_collect(struct fallow_thread *thread, enum fallow_collection kind);

/**
 * fallow_request_collection() - Ask for a collection at a heap's next safepoint, from any thread.
 * @heap: The heap.
 * @kind: The least that is to be done.
 */
FALLOW_API void fallow_request_collection(struct fallow_heap *heap, enum fallow_collection kind);

/**
 * fallow_report_idle() - Let the heap use spare time to collect and to give memory back.
 * @thread: The calling thread.
 * @nanoseconds: How long it has. The heap does only what it expects to fit.
 *
 * Return: whether more time would let it do more.
 */
FALLOW_API bool fallow_report_idle(struct fallow_thread *thread, uint64_t nanoseconds);

/**
 * fallow_forbid_collection() - Keep every object where it is until fallow_allow_collection().
 * @thread: The calling thread.
 *
 * The heap grows instead, as far as its limit, and shared collections wait. Such scopes nest.
 */
FALLOW_API void fallow_forbid_collection(struct fallow_thread *thread);

/**
 * fallow_allow_collection() - End the scope of a fallow_forbid_collection().
 * @thread: The calling thread.
 */
FALLOW_API void fallow_allow_collection(struct fallow_thread *thread);

/**
 * fallow_set_space_limit() - Limit one of a heap's spaces.
 * @thread: The calling thread.
 * @space: The space.
 * @limit: The most bytes that its regions may take; 0 for no limit. Promotion may take the old
 *	space one region past it. For the code space, which this creates if there is none, it counts
 *	the pages that hold instructions.
 *
 * Return: 0; -EINVAL if the heap has no such space or @limit is less than a region's 256 KiB; or why
 * there can be no code space, see fallow_last_error().
 */
FALLOW_API int fallow_set_space_limit(struct fallow_thread *thread, enum fallow_space space,
				      size_t limit);

/**
 * fallow_seal_read_only() - Protect every read-only object so far against writes.
 * @thread: The calling thread.
 * @error: Receives the cause of a failure, such as the object and slot that refer to a mortal one.
 *
 * Return: 0, -EINVAL with nothing sealed, or the negative errno of mprotect().
 */
FALLOW_API int fallow_seal_read_only(struct fallow_thread *thread, struct fallow_error *error);

/**
 * fallow_iterate() - Call a function on every object, with unreachable ones not yet collected.
 * @thread: The calling thread.
 * @visit: Returns false to stop. It must not allocate or reach a safepoint.
 * @data: Passed to it.
 *
 * It loads all of any snapshot.
 */
FALLOW_API void fallow_iterate(struct fallow_thread *thread,
			       bool (*visit)(void *object, void *data), void *data);

/**
 * fallow_space_of() - Find which space an object is in now.
 * @object: An object of some heap, and not a constant outside them.
 *
 * Return: the space.
 */
FALLOW_API enum fallow_space fallow_space_of(const void *object);

/**
 * fallow_heap_of() - Find which heap an address is in, from any thread.
 * @address: Any address. One in a heap's memory need not be in an object.
 *
 * Return: the heap, or NULL.
 */
FALLOW_API struct fallow_heap *fallow_heap_of(const void *address);

/**
 * fallow_object_at() - Find the object that holds an address.
 * @thread: The calling thread.
 * @address: Any address.
 *
 * It stops the heap and reads up to 256 KiB. It is therefore a safepoint, through which the object
 * stays where it is. The function of a fallow_call_stopped() may call it too.
 *
 * Return: the object, which may be unreachable; or NULL if none of @thread's heap has that byte.
 */
FALLOW_API void *fallow_object_at(struct fallow_thread *thread, const void *address);

/**
 * fallow_verify() - Check the whole heap, as FALLOW_VERIFY does around each collection.
 * @thread: The calling thread.
 *
 * Aborts with a message that names the object and the slot at the first fault.
 */
FALLOW_API void fallow_verify(struct fallow_thread *thread);

/**
 * fallow_heap_stats_read() - Read a heap's figures.
 * @thread: The calling thread.
 * @stats: Receives them. Its @size must be set.
 *
 * Return: 0 or -EINVAL.
 */
FALLOW_API int fallow_heap_stats_read(struct fallow_thread *thread,
				      struct fallow_heap_stats *stats);

/**
 * fallow_space_stats_read() - Read the figures of one of a heap's spaces.
 * @thread: The calling thread.
 * @space: The space.
 * @stats: Receives them. Its @size must be set.
 *
 * Return: 0 or -EINVAL.
 */
FALLOW_API int fallow_space_stats_read(struct fallow_thread *thread, enum fallow_space space,
				       struct fallow_space_stats *stats);

FALLOW_END

#endif
