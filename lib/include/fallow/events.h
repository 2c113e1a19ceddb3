/* SPDX-License-Identifier: MIT */
/*
 * Events: what a profiler or debugger needs to follow objects. A listener that applies them in the
 * order they come knows the address of every live object that was allocated since it began.
 */
#ifndef FALLOW_EVENTS_H
#define FALLOW_EVENTS_H

#include <fallow/thread.h>

FALLOW_BEGIN

/**
 * enum fallow_phase - Where a heap is in an old collection that runs beside the program.
 * @FALLOW_PHASE_IDLE: There is none.
 * @FALLOW_PHASE_MARKING: It is finding what is reachable.
 * @FALLOW_PHASE_EVACUATING: It is emptying sparse regions, a few in each pause. Most skip this.
 * @FALLOW_PHASE_SWEEPING: It is freeing what it has not reached.
 */
enum fallow_phase {
	FALLOW_PHASE_IDLE,
	FALLOW_PHASE_MARKING,
	FALLOW_PHASE_EVACUATING,
	FALLOW_PHASE_SWEEPING,
};

/**
 * struct fallow_listener - What to call, in a heap. Any may be NULL, and then costs nothing.
 * @size: The size of this struct.
 * @data: Passed to each.
 * @allocated: An object has been made, and has its header and length. In the shared heap several
 *	threads may be here at once.
 * @moved: An object of @size bytes is now at @to. Its slots may be out of date.
 * @died: An object that was given to fallow_watch() is gone, and must not be read.
 * @collection_began: The heap's threads have stopped.
 * @collection_ended: They are about to go on.
 * @pause_began: They are about to be asked to stop for a collection. Its pause lasts from here to
 *	@collection_ended.
 * @phase_began: The heap has entered a phase. Its threads are stopped.
 *
 * None of them may call the heap's functions. The last six run on whichever thread collects.
 */
struct fallow_listener {
	size_t size;
	void *data;
	void (*allocated)(void *object, size_t size, const struct fallow_class *type,
			  enum fallow_space space, void *data);
	void (*moved)(const void *from, void *to, size_t size, void *data);
	void (*died)(const void *object, void *data);
	void (*collection_began)(enum fallow_collection kind, void *data);
	void (*collection_ended)(enum fallow_collection kind, void *data);
	void (*pause_began)(void *data);
	void (*phase_began)(enum fallow_phase phase, void *data);
};

/**
 * fallow_listener_add() - Begin to hear of a heap's events. It is a safepoint.
 * @thread: The calling thread.
 * @listener: The listener. It is copied, and its address names it.
 * @error: Receives the cause of a failure.
 *
 * Return: 0, -EINVAL, -E2BIG or -ENOMEM.
 */
FALLOW_API int fallow_listener_add(struct fallow_thread *thread,
				   const struct fallow_listener *listener,
				   struct fallow_error *error);

/**
 * fallow_listener_remove() - Stop hearing of them. It is a safepoint.
 * @thread: The calling thread.
 * @listener: What was added.
 *
 * Return: 0 or -ENOENT.
 */
FALLOW_API int fallow_listener_remove(struct fallow_thread *thread,
				      const struct fallow_listener *listener);

/**
 * fallow_watch() - Have the listeners told when an object dies, after any finalizer.
 * @thread: The calling thread.
 * @object: The object.
 *
 * Return: 0 or -ENOMEM.
 */
FALLOW_API int fallow_watch(struct fallow_thread *thread, void *object);

FALLOW_END

#endif
