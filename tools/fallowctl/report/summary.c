/* SPDX-License-Identifier: MIT */
/* Reads a profile's tables, and then its samples and Fallow's comments. */
#include "tools/fallowctl/report/summary.h"

#include <stdlib.h>

#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/report/protobuf.h"

/* A function or a location, by its id. */
struct item {
	uint64_t id;
	struct protobuf message;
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

static struct protobuf tables_find(const struct tables *tables, const struct items *items,
				   uint64_t id)
{
	const struct item *item = items->count ?
					  bsearch(&(struct item){ .id = id }, items->all,
						  items->count, sizeof(*item), item_compare) :
					  NULL;

	if (!item)
		protobuf_refuse(&tables->whole, "it lacks a location or a function that it names");
	return item->message;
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
				(struct item){ message_number(field.bytes, PPROF_ID), field.bytes };
	}
	items_sort(&tables->functions);
	items_sort(&tables->locations);
}

static struct summary_frame tables_frame(const struct tables *tables, struct protobuf line)
{
	const struct protobuf function =
		tables_find(tables, &tables->functions, message_number(line, PPROF_LINE_FUNCTION));

	return (struct summary_frame){
		tables_string(tables, message_number(function, PPROF_FUNCTION_NAME)),
		tables_string(tables, message_number(function, PPROF_FUNCTION_FILE)),
		message_number(line, PPROF_LINE_NUMBER),
	};
}

/* The frames that a runtime described are those after the last native one. */
static void summary_add_frames(const struct tables *tables, struct summary_site *site, uint64_t id)
{
	struct protobuf location = tables_find(tables, &tables->locations, id);
	const bool is_native = message_number(location, PPROF_LOCATION_MAPPING);
	struct protobuf_field field;

	while (protobuf_next_field(&location, &field)) {
		if (field.number != PPROF_LOCATION_LINE)
			continue;
		if (site->depth < SUMMARY_DEPTH)
			site->frames[site->depth++] = tables_frame(tables, field.bytes);
		if (is_native)
			site->described = (struct summary_frame){ "", "", 0 };
		else if (!site->described.name[0])
			site->described = tables_frame(tables, field.bytes);
	}
}

static void summary_add_sample(struct summary *summary, const struct tables *tables,
			       struct protobuf sample)
{
	struct summary_site site = { .class_name = "", .described = { "", "", 0 } };
	struct protobuf_field field;
	size_t values = 0;
	uint64_t number;

	while (protobuf_next_field(&sample, &field)) {
		if (field.number == PPROF_SAMPLE_LABEL)
			site.class_name = tables_string(
				tables, message_number(field.bytes, PPROF_LABEL_TEXT));
		while (field.number == PPROF_SAMPLE_LOCATION &&
		       protobuf_next_number(&field.bytes, &number))
			summary_add_frames(tables, &site, number);
		while (field.number == PPROF_SAMPLE_VALUE && values < PPROF_VALUE_COUNT &&
		       protobuf_next_number(&field.bytes, &number))
			site.values[values++] = number;
	}
	if (values != PPROF_VALUE_COUNT || !site.depth)
		protobuf_refuse(&tables->whole, "a sample lacks a value or a stack");
	for (size_t i = 0; i < PPROF_VALUE_COUNT; i++)
		summary->totals[i] += site.values[i];
	*ARRAY_APPEND(summary->sites, summary->site_count) = site;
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
	}
}

static int frame_compare(const struct summary_frame *left, const struct summary_frame *right)
{
	const int order = strcmp(left->name, right->name);

	return order ? order : (left->line > right->line) - (left->line < right->line);
}

static int site_compare_stacks(const void *a, const void *b)
{
	const struct summary_site *left = a, *right = b;
	int order = left->depth != right->depth ? (int)left->depth - (int)right->depth :
						  strcmp(left->class_name, right->class_name);

	for (size_t i = 0; !order && i < left->depth; i++)
		order = frame_compare(&left->frames[i], &right->frames[i]);
	return order ? order : frame_compare(&left->described, &right->described);
}

static int site_compare_bytes(const void *a, const void *b)
{
	static const enum pprof_value keys[] = { PPROF_LIVE_BYTES, PPROF_PEAK_BYTES,
						 PPROF_ALLOCATED_BYTES };
	const struct summary_site *left = a, *right = b;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (left->values[keys[i]] != right->values[keys[i]])
			return left->values[keys[i]] < right->values[keys[i]] ? 1 : -1;
	}
	return site_compare_stacks(a, b);
}

static void summary_merge_sites(struct summary *summary)
{
	struct summary_site *sites = summary->sites;
	size_t last = 0;

	if (!summary->site_count)
		return;
	qsort(sites, summary->site_count, sizeof(*sites), site_compare_stacks);
	for (size_t i = 1; i < summary->site_count; i++) {
		if (site_compare_stacks(&sites[last], &sites[i])) {
			sites[++last] = sites[i];
			continue;
		}
		for (size_t value = 0; value < PPROF_VALUE_COUNT; value++)
			sites[last].values[value] += sites[i].values[value];
	}
	summary->site_count = last + 1;
	qsort(sites, summary->site_count, sizeof(*sites), site_compare_bytes);
}

struct summary summary_read(const char *path)
{
	static struct tables tables;
	struct summary summary = { 0 };
	struct protobuf_field field;
	struct protobuf rest;

	tables.whole = protobuf_open(path);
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
	summary_merge_sites(&summary);
	return summary;
}
