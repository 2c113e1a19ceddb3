/* SPDX-License-Identifier: MIT */
/* Reads backtraces, and resolves their frames. */
#include "backtrace/chunk.h"
#include "base/sized.h"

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
