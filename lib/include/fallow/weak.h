/* SPDX-License-Identifier: MIT */
/*
 * What happens when objects die: weak slots, finalizers and native pointers.
 *
 * A collection takes these steps in order. First it finds what the roots reach, through strong slots
 * and the values of ephemerons whose keys are reached. Second, it clears weak slots and weak
 * references to everything else. Third, it queues the finalizers of everything else, and keeps those
 * objects and all that they reach. Fourth, it clears the ephemerons whose keys are still unreached,
 * and the weak slots of the objects just kept whose targets are. Last, after the pause, it runs the
 * deleters of objects that are still unreached, and then frees their classes.
 *
 * Each heap decides only about its own objects. So an ephemeron in a local heap, with a shared key and
 * a local value that leads back to that key, lasts as long as the object that holds it.
 */
#ifndef FALLOW_WEAK_H
#define FALLOW_WEAK_H

#include <fallow/thread.h>

FALLOW_BEGIN

struct fallow_native;

/**
 * fallow_load_weak() - Read a weak slot, or either slot of an ephemeron.
 * @thread: The calling thread.
 * @slot: The slot.
 *
 * Return: its value, or the heap's cleared value.
 */
FALLOW_API fallow_value fallow_load_weak(struct fallow_thread *thread, const fallow_value *slot);

/**
 * fallow_finalizer_add() - Have a function queued, once, when an object becomes unreachable.
 * @thread: The calling thread.
 * @object: The object.
 * @finalize: The function. It may do anything, even store @object somewhere that is reachable.
 * @data: Passed to it.
 *
 * Objects that become unreachable together are finalized in no particular order.
 *
 * Return: 0 or -ENOMEM.
 */
FALLOW_API int fallow_finalizer_add(struct fallow_thread *thread, void *object,
				    void (*finalize)(struct fallow_thread *thread, void *object,
						     void *data),
				    void *data);

/**
 * fallow_finalizers_run() - Run the queued finalizers. Nothing else runs them.
 * @thread: The calling thread.
 *
 * Return: how many ran.
 */
FALLOW_API size_t fallow_finalizers_run(struct fallow_thread *thread);

/**
 * fallow_native_add() - Make an object the owner of a native pointer.
 * @thread: The calling thread.
 * @object: The object.
 * @pointer: The pointer.
 * @deleter: Runs exactly once: after the collection in which @object dies, or when the heap is
 *	destroyed. Of the heap's functions it may call only fallow_ref_release().
 * @size: The bytes behind @pointer, which bring the next collection forward as allocation does.
 *
 * Return: an entry that lasts until the deleter runs; or NULL if there is no memory.
 */
FALLOW_API struct fallow_native *fallow_native_add(struct fallow_thread *thread, void *object,
						   void *pointer, void (*deleter)(void *pointer),
						   size_t size);

/**
 * fallow_native_update() - Replace an entry's pointer and size, as after a realloc().
 * @thread: The calling thread.
 * @native: The entry.
 * @pointer: What the deleter is now to get.
 * @size: The bytes behind it.
 */
FALLOW_API void fallow_native_update(struct fallow_thread *thread, struct fallow_native *native,
				     void *pointer, size_t size);

/**
 * fallow_native_remove() - End an entry without running its deleter.
 * @thread: The calling thread.
 * @native: The entry.
 *
 * Return: its pointer, which is the caller's again.
 */
FALLOW_API void *fallow_native_remove(struct fallow_thread *thread, struct fallow_native *native);

FALLOW_END

#endif
