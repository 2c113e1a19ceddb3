/* SPDX-License-Identifier: MIT */
/* Reads a profile's tables, and then its samples and Fallow's comments. */
#include "tools/fallowctl/report/summary.h"

#include <stdlib.h>

#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/report/names.h"
#include "tools/fallowctl/report/protobuf.h"

/* A function or a location, by its id. */
struct item {
	uint64_t id;
	struct protobuf message;
	/* Once it has been read: a function's frame without a line, or a location's from the innermost. */
	struct stack_frame *frames;
	size_t frame_count;
};

struct items {
	struct item *all;
	size_t count;
};

struct tables {
	struct protobuf whole;
	char **strings;
	size_t string_count;
	struct items functions;
	struct items locations;
};

/* The value of @message's field @number, or 0 if it has none. */
static uint64_t message_number(struct protobuf message, enum pprof_field number)
{
	struct protobuf_field field;

	while (protobuf_next_field(&message, &field)) {
		if (field.number == number && !field.is_bytes)
			return field.value;
	}
	return 0;
}

static int item_compare(const void *a, const void *b)
{
	const uint64_t left = ((const struct item *)a)->id, right = ((const struct item *)b)->id;

	return (left > right) - (left < right);
}

static struct item *tables_find(const struct tables *tables, const struct items *items, uint64_t id)
{
	struct item *item = items->count ? bsearch(&(struct item){ .id = id }, items->all,
						   items->count, sizeof(*item), item_compare) :
					   NULL;

	if (!item)
		protobuf_refuse(&tables->whole, "it lacks a location or a function that it names");
	return item;
}

static const char *tables_string(const struct tables *tables, uint64_t index)
{
	if (index >= tables->string_count)
		protobuf_refuse(&tables->whole, "it lacks a string that it names");
	return tables->strings[index];
}

static void items_sort(struct items *items)
{
	if (items->count)
		qsort(items->all, items->count, sizeof(*items->all), item_compare);
}

static void tables_read(struct tables *tables)
{
	struct protobuf rest = tables->whole;
	struct protobuf_field field;

	while (protobuf_next_field(&rest, &field)) {
		struct items *items = field.number == PPROF_PROFILE_FUNCTION ? &tables->functions :
									       &tables->locations;

		if (field.number == PPROF_PROFILE_STRING)
			*ARRAY_APPEND(tables->strings, tables->string_count) = text_format(
				"%.*s", (int)(field.bytes.end - field.bytes.at), field.bytes.at);
		if (field.number == PPROF_PROFILE_FUNCTION ||
		    field.number == PPROF_PROFILE_LOCATION)
			*ARRAY_APPEND(items->all, items->count) =
				(struct item){ .id = message_number(field.bytes, PPROF_ID),
					       .message = field.bytes };
	}
	items_sort(&tables->functions);
	items_sort(&tables->locations);
}

static struct stack_frame tables_function(const struct tables *tables, uint64_t id)
{
	struct item *function = tables_find(tables, &tables->functions, id);

	if (!function->frames) {
		const char *name = tables_string(
			tables, message_number(function->message, PPROF_FUNCTION_NAME));
		const char *file = tables_string(
			tables, message_number(function->message, PPROF_FUNCTION_FILE));
		const char *label = name_shorten(name);

		function->frames = array_resize(NULL, 1, sizeof(*function->frames));
		*function->frames = (struct stack_frame){
			.name = name,
			.label = label,
			.file = basename(file),
			.is_library = name_is_library(label, file),
		};
	}
	return *function->frames;
}

/* A location that is in no file was named by a runtime, unless nobody knew it. */
static const struct item *tables_location(const struct tables *tables, uint64_t id)
{
	struct item *location = tables_find(tables, &tables->locations, id);
	struct protobuf rest = location->message;
	struct protobuf_field field;

	if (location->frame_count)
		return location;
	while (protobuf_next_field(&rest, &field)) {
		struct stack_frame frame;

		if (field.number != PPROF_LOCATION_LINE)
			continue;
		frame = tables_function(tables, message_number(field.bytes, PPROF_LINE_FUNCTION));
		frame.line = message_number(field.bytes, PPROF_LINE_NUMBER);
		frame.is_managed = !message_number(location->message, PPROF_LOCATION_MAPPING) &&
				   strcmp(frame.name, "[unknown]") != 0;
		frame.is_library &= !frame.is_managed;
		*ARRAY_APPEND(location->frames, location->frame_count) = frame;
	}
	return location;
}

/*
 * Of a run of the standard library's frames only the outermost stays. Outside a runtime's innermost
 * frame, the native ones are its interpreter's, and none of those stays.
 */
static void summary_add_frames(struct stack *stack, const struct item *location)
{
	for (size_t i = 0; i < location->frame_count && stack->depth < STACK_DEPTH_MAX; i++) {
		const struct stack_frame *inner =
			stack->depth ? stack->frames[stack->depth - 1] : NULL;
		const struct stack_frame *frame = &location->frames[i];

		if (inner && inner->is_managed && !frame->is_managed)
			continue;
		if (inner && inner->is_library && frame->is_library)
			stack->frames[stack->depth - 1] = frame;
		else
			stack->frames[stack->depth++] = frame;
	}
}

static void summary_add_sample(struct summary *summary, const struct tables *tables,
			       struct protobuf sample)
{
	const struct stack_frame *frames[STACK_DEPTH_MAX];
	struct stack stack = { .frames = frames, .class_name = "" };
	struct protobuf_field field;
	size_t values = 0;
	uint64_t number;

	while (protobuf_next_field(&sample, &field)) {
		if (field.number == PPROF_SAMPLE_LABEL)
			stack.class_name = tables_string(
				tables, message_number(field.bytes, PPROF_LABEL_TEXT));
		while (field.number == PPROF_SAMPLE_LOCATION &&
		       protobuf_next_number(&field.bytes, &number))
			summary_add_frames(&stack, tables_location(tables, number));
		while (field.number == PPROF_SAMPLE_VALUE && values < PPROF_VALUE_COUNT &&
		       protobuf_next_number(&field.bytes, &number))
			stack.values[values++] = number;
	}
	if (values != PPROF_VALUE_COUNT || !stack.depth)
		protobuf_refuse(&tables->whole, "a sample lacks a value or a stack");
	for (size_t i = 0; i < PPROF_VALUE_COUNT; i++)
		summary->totals[i] += stack.values[i];
	stack.frames = memcpy(array_resize(NULL, stack.depth, sizeof(void *)), frames,
			      stack.depth * sizeof(void *));
	*ARRAY_APPEND(summary->stacks.all, summary->stacks.count) = stack;
}

static uint64_t comment_number(const char **text)
{
	char *end;
	const uint64_t number = strtoull(*text, &end, 10);

	*text = end + (*end == ' ');
	return number;
}

static bool comment_begins(const char **text, const char *prefix)
{
	const bool matches = text_starts_with(*text, prefix);

	*text += matches ? strlen(prefix) : 0;
	return matches;
}

static void summary_add_comment(struct summary *summary, const char *text)
{
	if (comment_begins(&text, PPROF_COMMENT_PROCESS)) {
		summary->pid = comment_number(&text);
		summary->command = text;
	} else if (comment_begins(&text, PPROF_COMMENT_MOMENT)) {
		struct moment *moment = ARRAY_APPEND(summary->moments, summary->moment_count);

		moment->time = comment_number(&text);
		moment->live_bytes = comment_number(&text);
		moment->resident_bytes = comment_number(&text);
		moment->collections = comment_number(&text);
		moment->pager_bytes = comment_number(&text);
	} else if (comment_begins(&text, PPROF_COMMENT_USAGE)) {
		struct fallow_usage *usage = ARRAY_APPEND(summary->usages, summary->usage_count);

		usage->kind = (enum fallow_usage_kind)comment_number(&text);
		usage->live_bytes = comment_number(&text);
		usage->resident_bytes = comment_number(&text);
		usage->reserved_bytes = comment_number(&text);
		usage->name = text;
	} else if (text[0] != '#') {
		summary->warning = text;
	}
}

struct summary summary_read(const char *path)
{
	struct tables tables = { .whole = protobuf_open(path) };
	struct summary summary = { .path = path };
	struct protobuf_field field;
	struct protobuf rest;

	tables_read(&tables);
	for (rest = tables.whole; protobuf_next_field(&rest, &field);) {
		uint64_t string;

		while (field.number == PPROF_PROFILE_COMMENT &&
		       protobuf_next_number(&field.bytes, &string))
			summary_add_comment(&summary, tables_string(&tables, string));
	}
	if (!summary.command || !summary.moment_count)
		protobuf_refuse(&tables.whole, "another program wrote it");
	summary.interval = message_number(tables.whole, PPROF_PROFILE_PERIOD);
	for (rest = tables.whole; protobuf_next_field(&rest, &field);) {
		if (field.number == PPROF_PROFILE_SAMPLE)
			summary_add_sample(&summary, &tables, field.bytes);
	}
	free(tables.functions.all);
	free(tables.locations.all);
	free(tables.strings);
	return summary;
}

/* A timeline that is thinned keeps its first moment. */
bool summary_is_same_run(const struct summary *one, const struct summary *other)
{
	return one->pid == other->pid &&
	       memcmp(one->moments, other->moments, sizeof(*one->moments)) == 0;
}
