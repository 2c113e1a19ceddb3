/* SPDX-License-Identifier: MIT */
/* Managed backtraces: chains of chunks in a heap, which are built a frame at a time and resolved later. */
#include <errno.h>
#include <string.h>

#include <fallow/backtrace.h>

#include "base/error.h"
#include "base/message.h"
#include "base/sized.h"
#include "heap/heap.h"

static struct class *_Atomic chunk_class;

static const struct fallow_class *backtrace_class(void)
{
	const uint64_t owners = (UINT64_C(1) << FALLOW_BACKTRACE_CHUNK) - 1;
	const struct fallow_class_options options = {
		.size = sizeof(options),
		.name = "fallow_backtrace",
		.fixed_size = sizeof(struct fallow_backtrace),
		.fixed.strong = FALLOW_SLOT(struct fallow_backtrace, next) |
				owners * FALLOW_SLOT(struct fallow_backtrace, owners),
	};
	struct class *known = chunk_class, *made;

	if (likely(known))
		return &known->public;
	made = (struct class *)fallow_class_create(&options, NULL);
	if (made)
		made->is_transient = true;
	if (made && !atomic_compare_exchange_strong(&chunk_class, &known, made))
		fallow_class_destroy(&made->public);
	return (const struct fallow_class *)chunk_class;
}

static struct fallow_backtrace *backtrace_allocate(struct fallow_thread *thread)
{
	const struct fallow_class *class = backtrace_class();

	if (likely(class))
		return fallow_allocate(thread, class);
	error_set(&thread_of(thread)->error, -ENOMEM, "no memory for the class of backtraces");
	return NULL;
}

static fallow_value backtrace_value(struct fallow_thread *thread,
				    const struct fallow_backtrace *chunk)
{
	return (uintptr_t)chunk | thread_of(thread)->heap->tagging.tag;
}

/* The link between chunks carries the tag of their heap. */
static struct fallow_backtrace *backtrace_next(const struct fallow_backtrace *chunk)
{
	return (struct fallow_backtrace *)value_object(&heap_of_block(gc_block_of(chunk))->tagging,
						       chunk->next);
}

/* Allocates a chunk, with @count @values as roots. */
static struct fallow_backtrace *backtrace_allocate_holding(struct fallow_thread *thread,
							   fallow_value *values, size_t count)
{
	const struct fallow_scope scope = fallow_scope_open(thread);
	struct fallow_backtrace *chunk = NULL;
	struct fallow_ref handles[3];
	size_t held = 0;

	ASSERT(count <= ARRAY_SIZE(handles));
	while (held < count && (handles[held] = fallow_handle(thread, values[held])).word)
		held++;
	if (held == count)
		chunk = backtrace_allocate(thread);
	while (held--)
		values[held] = fallow_decode(thread, handles[held]);
	fallow_scope_close(thread, scope);
	return chunk;
}

struct fallow_backtrace *fallow_backtrace_preallocate(struct fallow_thread *thread, size_t depth)
{
	struct fallow_backtrace *first = backtrace_allocate(thread);

	for (; first && depth > FALLOW_BACKTRACE_CHUNK; depth -= FALLOW_BACKTRACE_CHUNK) {
		fallow_value rest = backtrace_value(thread, first);

		first = backtrace_allocate_holding(thread, &rest, 1);
		if (first)
			first->next = rest;
	}
	return first;
}

/* One barrier remembers the whole chunk, so its frames need none until the next safepoint. */
static void backtrace_enter(struct fallow_backtrace_builder *builder,
			    struct fallow_backtrace *chunk)
{
	fallow_barrier(builder->thread, chunk, &chunk->next, chunk->next);
	builder->chunk = chunk;
	builder->index = 0;
	builder->limit = size_min(builder->room, FALLOW_BACKTRACE_CHUNK);
	builder->room -= builder->limit;
}

static void backtrace_empty(struct fallow_backtrace *trace)
{
	trace->truncated = false;
	for (; trace && trace->count; trace = backtrace_next(trace)) {
		memset(trace->owners, 0, sizeof(trace->owners));
		trace->hidden = 0;
		trace->count = 0;
	}
}

void fallow_backtrace_begin(struct fallow_backtrace_builder *builder, struct fallow_thread *thread,
			    struct fallow_backtrace *preallocated, size_t depth)
{
	struct fallow_backtrace *first = preallocated ? preallocated : backtrace_allocate(thread);

	*builder = (struct fallow_backtrace_builder){
		.thread = thread, .first = first, .room = depth, .may_allocate = !preallocated
	};
	fallow_no_safepoint_begin(thread);
	if (preallocated)
		backtrace_empty(preallocated);
	if (first)
		backtrace_enter(builder, first);
}

static struct fallow_backtrace *backtrace_add_chunk(struct fallow_backtrace_builder *builder,
						    fallow_value *owner)
{
	struct fallow_thread *thread = builder->thread;
	const struct tagging *tagging = &thread_of(thread)->heap->tagging;
	fallow_value held[] = { backtrace_value(thread, builder->first),
				backtrace_value(thread, builder->chunk), *owner };
	struct fallow_backtrace *chunk;

	fallow_no_safepoint_end(thread);
	chunk = backtrace_allocate_holding(thread, held, ARRAY_SIZE(held));
	fallow_no_safepoint_begin(thread);
	builder->first = (struct fallow_backtrace *)value_object(tagging, held[0]);
	builder->chunk = (struct fallow_backtrace *)value_object(tagging, held[1]);
	*owner = held[2];
	if (chunk)
		fallow_store(thread, builder->chunk, &builder->chunk->next,
			     backtrace_value(thread, chunk));
	return chunk;
}

bool fallow_backtrace_extend(struct fallow_backtrace_builder *builder, fallow_value *owner)
{
	struct fallow_backtrace *next = NULL;

	if (!builder->first)
		return false;
	ASSERT(builder->index <= builder->limit && builder->limit <= FALLOW_BACKTRACE_CHUNK);
	builder->chunk->count = (uint16_t)builder->index;
	if (builder->room)
		next = builder->may_allocate ? backtrace_add_chunk(builder, owner) :
					       backtrace_next(builder->chunk);
	if (!next) {
		builder->room = 0;
		builder->first->truncated = true;
		return false;
	}
	backtrace_enter(builder, next);
	return true;
}

void fallow_backtrace_hide(struct fallow_backtrace_builder *builder)
{
	if (builder->index && !builder->first->truncated)
		builder->chunk->hidden |= UINT32_C(1) << (builder->index - 1);
}

struct fallow_backtrace *fallow_backtrace_end(struct fallow_backtrace_builder *builder)
{
	if (builder->chunk)
		builder->chunk->count = (uint16_t)builder->index;
	fallow_no_safepoint_end(builder->thread);
	return builder->first;
}

size_t fallow_backtrace_depth(const struct fallow_backtrace *trace)
{
	size_t depth = 0;

	for (; trace; trace = backtrace_next(trace))
		depth += trace->count;
	return depth;
}

bool fallow_backtrace_read(const struct fallow_backtrace *trace, size_t index,
			   struct fallow_backtrace_frame *frame)
{
	for (; trace && index >= FALLOW_BACKTRACE_CHUNK; index -= FALLOW_BACKTRACE_CHUNK)
		trace = backtrace_next(trace);
	if (!trace || index >= trace->count)
		return false;
	*frame = (struct fallow_backtrace_frame){ trace->methods[index], trace->owners[index],
						  trace->positions[index], trace->versions[index],
						  trace->hidden >> index & 1 };
	return true;
}

int fallow_backtrace_resolve(const struct fallow_backtrace_frame *frame,
			     const struct fallow_backtrace_resolver *given,
			     struct fallow_backtrace_place *place)
{
	struct fallow_backtrace_resolver resolver = { .size = sizeof(resolver) };
	int error = sized_copy_in(&resolver.size, given ? &given->size : NULL, "", NULL);

	if (error || !resolver.name)
		return error ? error : -EINVAL;
	place->name = resolver.name(frame, resolver.data);
	place->redefined =
		resolver.version && (frame->version == FALLOW_BACKTRACE_VERSION_MAX ||
				     frame->version != resolver.version(frame, resolver.data));
	place->line = resolver.line && !place->redefined ? resolver.line(frame, resolver.data) : 0;
	return 0;
}

static int backtrace_print_frame(const struct fallow_backtrace_frame *frame,
				 const struct fallow_backtrace_resolver *resolver, FILE *stream)
{
	struct fallow_backtrace_place place;
	int result = fallow_backtrace_resolve(frame, resolver, &place);

	if (result)
		return result;
	if (!place.name)
		place.name = "(unknown)";
	if (place.line)
		result = fprintf(stream, "\tat %s, line %zu\n", place.name, place.line);
	else
		result = fprintf(stream, "\tat %s%s\n", place.name,
				 place.redefined ? " (redefined since)" : "");
	return result < 0 ? -errno : 0;
}

int fallow_backtrace_print(const struct fallow_backtrace *trace,
			   const struct fallow_backtrace_resolver *resolver, FILE *stream)
{
	struct fallow_backtrace_frame frame;
	int error = 0;

	for (const struct fallow_backtrace *chunk = trace; chunk; chunk = backtrace_next(chunk)) {
		for (size_t i = 0;
		     !error && i < chunk->count && fallow_backtrace_read(chunk, i, &frame); i++)
			error = frame.hidden ? 0 : backtrace_print_frame(&frame, resolver, stream);
	}
	if (!error && trace && trace->truncated &&
	    fputs("\t(further frames left out)\n", stream) < 0)
		error = -errno;
	return error;
}
