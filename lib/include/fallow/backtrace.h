/* SPDX-License-Identifier: MIT */
/*
 * Backtraces: a runtime's frames, kept in the managed heap so that they go when their exception does.
 *
 * Between fallow_backtrace_begin() and fallow_backtrace_end() the thread is in a no-safepoint scope.
 * That pauses only inside a push that must add a chunk, and never if the trace was preallocated.
 */
#ifndef FALLOW_BACKTRACE_H
#define FALLOW_BACKTRACE_H

#include <stdio.h>

#include <fallow/thread.h>

FALLOW_BEGIN

#define FALLOW_BACKTRACE_CHUNK 32

/* A method's version is kept up to this. One that has reached it is taken to have changed. */
#define FALLOW_BACKTRACE_VERSION_MAX 65535

/**
 * struct fallow_backtrace - A chunk of frames. A trace is its first, and is a managed object.
 * @object: Its header.
 * @next: The next chunk.
 * @owners: The frames, as parallel arrays: see fallow_backtrace_push().
 * @methods: Likewise.
 * @positions: Likewise.
 * @versions: Likewise.
 * @hidden: A bit for each hidden frame.
 * @count: How many frames it has.
 * @truncated: In the first, whether frames were left out for lack of room.
 *
 * Only the functions here may write one.
 */
struct fallow_backtrace {
	struct fallow_object object;
	fallow_value next;
	fallow_value owners[FALLOW_BACKTRACE_CHUNK];
	uintptr_t methods[FALLOW_BACKTRACE_CHUNK];
	uint32_t positions[FALLOW_BACKTRACE_CHUNK];
	uint16_t versions[FALLOW_BACKTRACE_CHUNK];
	uint32_t hidden;
	uint16_t count;
	bool truncated;
};

/**
 * struct fallow_backtrace_builder - A trace that is being built. It lives on the caller's stack.
 * @chunk: The chunk being filled.
 * @index: The place in it of the next frame.
 * @limit: Where the inline path must stop.
 * @thread: The rest are the library's.
 * @first: Likewise.
 * @room: Likewise.
 * @may_allocate: Likewise.
 */
struct fallow_backtrace_builder {
	struct fallow_backtrace *chunk;
	size_t index;
	size_t limit;
	struct fallow_thread *thread;
	struct fallow_backtrace *first;
	size_t room;
	bool may_allocate;
};

/**
 * struct fallow_backtrace_frame - A frame, as it was pushed.
 * @method: Whatever names its method to the runtime. The collector ignores it.
 * @owner: A value that keeps the method alive.
 * @position: Where in the method it was.
 * @version: The method's version then.
 * @hidden: Whether it is left out when the trace is printed.
 */
struct fallow_backtrace_frame {
	uintptr_t method;
	fallow_value owner;
	uint32_t position;
	uint16_t version;
	bool hidden;
};

/**
 * struct fallow_backtrace_resolver - How the runtime answers for a frame. None may reach a safepoint.
 * @size: The size of this struct.
 * @data: Passed to each.
 * @name: Names its method.
 * @version: Gives the method's version now. If it is NULL, methods never change.
 * @line: Gives the line of its position, or 0. It is asked only if the method has not changed.
 */
struct fallow_backtrace_resolver {
	size_t size;
	void *data;
	const char *(*name)(const struct fallow_backtrace_frame *frame, void *data);
	size_t (*version)(const struct fallow_backtrace_frame *frame, void *data);
	size_t (*line)(const struct fallow_backtrace_frame *frame, void *data);
};

/**
 * struct fallow_backtrace_place - What a frame resolves to.
 * @name: Its method's name.
 * @line: Its line, or 0 if that is not known.
 * @redefined: Whether the method has changed, so that the position no longer gives a line.
 */
struct fallow_backtrace_place {
	const char *name;
	size_t line;
	bool redefined;
};

/**
 * fallow_backtrace_preallocate() - Make an empty trace that can be filled when memory has run out.
 * @thread: The calling thread.
 * @depth: How many frames it must have room for.
 *
 * Return: the trace, or NULL as fallow_allocate_in().
 */
FALLOW_API struct fallow_backtrace *fallow_backtrace_preallocate(struct fallow_thread *thread,
								 size_t depth);

/**
 * fallow_backtrace_begin() - Begin to build a trace. It is a safepoint unless @preallocated is given.
 * @builder: Receives the state.
 * @thread: The calling thread.
 * @preallocated: A trace to fill, in place of whatever it held; or NULL for a new one.
 * @depth: The most frames to keep.
 */
FALLOW_API void fallow_backtrace_begin(struct fallow_backtrace_builder *builder,
				       struct fallow_thread *thread,
				       struct fallow_backtrace *preallocated, size_t depth);

/**
 * fallow_backtrace_extend() - Move a builder on to its next chunk, for fallow_backtrace_push().
 * @builder: The builder.
 * @owner: A value that is kept alive and up to date meanwhile.
 *
 * Return: whether there is room for another frame.
 */
FALLOW_API bool fallow_backtrace_extend(struct fallow_backtrace_builder *builder,
					fallow_value *owner);

/**
 * fallow_backtrace_push() - Add a frame, the innermost first.
 * @builder: The builder.
 * @method: Whatever names its method to the runtime.
 * @position: Where in the method it is.
 * @version: The method's version.
 * @owner: A value that the trace is to keep alive, such as the method's class or module.
 *
 * Return: false if the frame was left out, at the depth asked for or for lack of memory.
 */
FALLOW_INLINE bool fallow_backtrace_push(struct fallow_backtrace_builder *builder, uintptr_t method,
					 uint32_t position, size_t version, fallow_value owner)
{
	struct fallow_backtrace *chunk;
	size_t index;

	if (__builtin_expect(builder->index == builder->limit, 0)) {
		fallow_value held = owner;

		if (!fallow_backtrace_extend(builder, &held))
			return false;
		owner = held;
	}
	chunk = builder->chunk;
	index = builder->index++;
	chunk->owners[index] = owner;
	chunk->methods[index] = method;
	chunk->positions[index] = position;
	chunk->versions[index] =
		(uint16_t)(version < FALLOW_BACKTRACE_VERSION_MAX ? version :
								    FALLOW_BACKTRACE_VERSION_MAX);
	return true;
}

/**
 * fallow_backtrace_hide() - Hide the frame that has just been pushed, if the push succeeded.
 * @builder: The builder.
 */
FALLOW_API void fallow_backtrace_hide(struct fallow_backtrace_builder *builder);

/**
 * fallow_backtrace_end() - Finish building.
 * @builder: The builder.
 *
 * Return: the trace, or NULL if not even its first chunk could be allocated.
 */
FALLOW_API struct fallow_backtrace *fallow_backtrace_end(struct fallow_backtrace_builder *builder);

/**
 * fallow_backtrace_depth() - Count a trace's frames, the hidden ones too.
 * @trace: The trace.
 *
 * Return: their number.
 */
FALLOW_API size_t fallow_backtrace_depth(const struct fallow_backtrace *trace);

/**
 * fallow_backtrace_read() - Read a frame.
 * @trace: The trace.
 * @index: Which, from 0 for the innermost.
 * @frame: Receives it.
 *
 * Return: false if there is no such frame.
 */
FALLOW_API bool fallow_backtrace_read(const struct fallow_backtrace *trace, size_t index,
				      struct fallow_backtrace_frame *frame);

/**
 * fallow_backtrace_resolve() - Find a frame's name and line.
 * @frame: The frame.
 * @resolver: The runtime's answers.
 * @place: Receives them.
 *
 * Return: 0, or -EINVAL or -E2BIG if @resolver has no @name or a bad @size.
 */
FALLOW_API int fallow_backtrace_resolve(const struct fallow_backtrace_frame *frame,
					const struct fallow_backtrace_resolver *resolver,
					struct fallow_backtrace_place *place);

/**
 * fallow_backtrace_print() - Write a line for each frame that is not hidden.
 * @trace: The trace.
 * @resolver: The runtime's answers.
 * @stream: Where to.
 *
 * Return: 0, what fallow_backtrace_resolve() returns, or the negative errno of the write.
 */
FALLOW_API int fallow_backtrace_print(const struct fallow_backtrace *trace,
				      const struct fallow_backtrace_resolver *resolver,
				      FILE *stream);

FALLOW_END

#endif
