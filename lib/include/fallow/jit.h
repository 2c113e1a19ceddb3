/* SPDX-License-Identifier: MIT */
/*
 * Collected machine code. A heap may have a code space, whose blocks can be given to code objects.
 * A block that has an object is freed when that dies. One that has none is left alone, so a compiler
 * thread can prepare it without being attached.
 *
 * A collection may rewrite references in the space's code. So only the heap's own threads may run
 * that code, and none may be running it inside a blocking call.
 */
#ifndef FALLOW_JIT_H
#define FALLOW_JIT_H

#include <fallow/code.h>
#include <fallow/thread.h>

/**
 * fallow_heap_code_space() - Find a heap's code space, and create it if there is none yet.
 * @thread: The calling thread.
 * @options: How to set it up if it is new, or NULL.
 * @error: Receives the cause of a failure.
 *
 * It is destroyed with the heap. When it refuses a block it asks the heap for a collection.
 *
 * Return: the space, or NULL.
 */
FALLOW_API struct fallow_code_space *
fallow_heap_code_space(struct fallow_thread *thread, const struct fallow_code_options *options,
		       struct fallow_error *error);

/**
 * fallow_reserve_code() - Do fallow_code_reserve(), and collect dead code first if there is no room.
 * @thread: The calling thread. This is a safepoint.
 * @scope: A scope in its heap's code space.
 * @size: As for fallow_code_reserve().
 * @name: Likewise.
 *
 * The out-of-memory callback is not called: the heap is unharmed, and the runtime can interpret.
 *
 * Return: the block; or NULL, see fallow_last_error().
 */
FALLOW_API struct fallow_code *fallow_reserve_code(struct fallow_thread *thread,
						   struct fallow_code_scope *scope, size_t size,
						   const char *name);

/**
 * fallow_allocate_code() - Allocate the object that owns a block.
 * @thread: The calling thread.
 * @type: Its class.
 * @length: How many elements it has.
 * @code: A published block in the heap's code space, which has no object yet.
 * @flags: As for fallow_allocate_in(). With %FALLOW_ALLOCATE_TRY, references that have just been
 *	written into the block stay good.
 *
 * The object never moves, and becomes the block's owner.
 *
 * Return: as fallow_allocate_in(). After a failure the block is still the caller's.
 */
FALLOW_API void *fallow_allocate_code(struct fallow_thread *thread, const struct fallow_class *type,
				      size_t length, struct fallow_code *code, unsigned int flags);

/**
 * fallow_visit_running() - Keep alive the code that a frame is running, from a root or trace callback.
 * @visitor: The callback's argument.
 * @address: The frame's program counter or return address. One outside this heap's code is ignored.
 *
 * A heap that scans stacks does this itself for the return addresses on them.
 */
FALLOW_API void fallow_visit_running(struct fallow_visitor *visitor, const void *address);

/**
 * fallow_visit_embedded() - Report a reference that is eight bytes of a block, at any alignment.
 * @visitor: The argument of a root callback, or of the trace callback of the block's object.
 * @code: The block, which is published. It is rewritten if the reference's object moves.
 * @offset: Where the reference lies in it.
 *
 * In mprotect mode each move takes a toggle, and the process aborts if the kernel refuses that.
 */
FALLOW_API void fallow_visit_embedded(struct fallow_visitor *visitor,
				      const struct fallow_code *code, size_t offset);

#endif
