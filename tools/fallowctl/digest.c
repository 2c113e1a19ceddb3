/* SPDX-License-Identifier: MIT */
/* Reads a profile's tables, and then its samples and Fallow's comments. */
#include "digest.h"

#include <stdlib.h>

#include "util.h"
#include "wire.h"

/* A function or a location, by its id. */
struct item {
	uint64_t id;
	struct wire message;
};

struct items {
	struct item *all;
	size_t count;
};

struct tables {
	struct wire whole;
	char **strings;
	size_t string_count;
	struct items functions;
	struct items locations;
};

/* Returns the place for one more, in an array that doubles. */
#define APPEND(array, count)                                                        \
	((array) = (count) & ((count)-1) ?                                          \
			   (array) :                                                \
			   xreallocarray(array, 2 * (count) + 1, sizeof(*(array))), \
	 &(array)[(count)++])

/* 0 if it has none. */
static uint64_t message_number(struct wire message, enum pprof_field number)
{
	struct wire_field field;

	while (wire_next_field(&message, &field)) {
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

static struct wire tables_find(const struct tables *tables, const struct items *items, uint64_t id)
{
	const struct item *item = items->count ?
					  bsearch(&(struct item){ .id = id }, items->all,
						  items->count, sizeof(*item), item_compare) :
					  NULL;

	if (!item)
		wire_refuse(&tables->whole, "it lacks a location or a function that it names");
	return item->message;
}

static const char *tables_string(const struct tables *tables, uint64_t index)
{
	if (index >= tables->string_count)
		wire_refuse(&tables->whole, "it lacks a string that it names");
	return tables->strings[index];
}

static void items_sort(struct items *items)
{
	if (items->count)
		qsort(items->all, items->count, sizeof(*items->all), item_compare);
}

static void tables_read(struct tables *tables)
{
	struct wire rest = tables->whole;
	struct wire_field field;

	while (wire_next_field(&rest, &field)) {
		struct items *items = field.number == PPROF_PROFILE_FUNCTION ? &tables->functions :
									       &tables->locations;

		if (field.number == PPROF_PROFILE_STRING)
			*APPEND(tables->strings, tables->string_count) = xformat(
				"%.*s", (int)(field.bytes.end - field.bytes.at), field.bytes.at);
		if (field.number == PPROF_PROFILE_FUNCTION ||
		    field.number == PPROF_PROFILE_LOCATION)
			*APPEND(items->all, items->count) =
				(struct item){ message_number(field.bytes, PPROF_ID), field.bytes };
	}
	items_sort(&tables->functions);
	items_sort(&tables->locations);
}

static struct digest_frame tables_frame(const struct tables *tables, struct wire line)
{
	const struct wire function =
		tables_find(tables, &tables->functions, message_number(line, PPROF_LINE_FUNCTION));

	return (struct digest_frame){
		tables_string(tables, message_number(function, PPROF_FUNCTION_NAME)),
		tables_string(tables, message_number(function, PPROF_FUNCTION_FILE)),
		message_number(line, PPROF_LINE_NUMBER),
	};
}

/* A runtime's frames are those past the last that is in a file. */
static void digest_add_frames(const struct tables *tables, struct digest_site *site, uint64_t id)
{
	struct wire location = tables_find(tables, &tables->locations, id);
	const bool is_native = message_number(location, PPROF_LOCATION_MAPPING);
	struct wire_field field;

	while (wire_next_field(&location, &field)) {
		if (field.number != PPROF_LOCATION_LINE)
			continue;
		if (site->depth < DIGEST_DEPTH)
			site->frames[site->depth++] = tables_frame(tables, field.bytes);
		if (is_native)
			site->described = (struct digest_frame){ "", "", 0 };
		else if (!site->described.name[0])
			site->described = tables_frame(tables, field.bytes);
	}
}

static void digest_add_sample(struct digest *digest, const struct tables *tables,
			      struct wire sample)
{
	struct digest_site site = { .class_name = "", .described = { "", "", 0 } };
	struct wire_field field;
	size_t values = 0;
	uint64_t number;

	while (wire_next_field(&sample, &field)) {
		if (field.number == PPROF_SAMPLE_LABEL)
			site.class_name = tables_string(
				tables, message_number(field.bytes, PPROF_LABEL_TEXT));
		while (field.number == PPROF_SAMPLE_LOCATION &&
		       wire_next_number(&field.bytes, &number))
			digest_add_frames(tables, &site, number);
		while (field.number == PPROF_SAMPLE_VALUE && values < PPROF_VALUE_COUNT &&
		       wire_next_number(&field.bytes, &number))
			site.values[values++] = number;
	}
	if (values != PPROF_VALUE_COUNT || !site.depth)
		wire_refuse(&tables->whole, "a sample lacks a value or a stack");
	for (size_t i = 0; i < PPROF_VALUE_COUNT; i++)
		digest->totals[i] += site.values[i];
	*APPEND(digest->sites, digest->site_count) = site;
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
	const bool matches = starts_with(*text, prefix);

	*text += matches ? strlen(prefix) : 0;
	return matches;
}

static void digest_add_comment(struct digest *digest, const char *text)
{
	if (comment_begins(&text, PPROF_COMMENT_PROCESS)) {
		digest->pid = comment_number(&text);
		digest->command = text;
	} else if (comment_begins(&text, PPROF_COMMENT_MOMENT)) {
		struct digest_moment *moment = APPEND(digest->moments, digest->moment_count);

		moment->time = comment_number(&text);
		moment->live_bytes = comment_number(&text);
		moment->resident_bytes = comment_number(&text);
		moment->collections = comment_number(&text);
		moment->pager_bytes = comment_number(&text);
	} else if (comment_begins(&text, PPROF_COMMENT_USAGE)) {
		struct fallow_usage *usage = APPEND(digest->usages, digest->usage_count);

		usage->kind = (enum fallow_usage_kind)comment_number(&text);
		usage->live_bytes = comment_number(&text);
		usage->resident_bytes = comment_number(&text);
		usage->reserved_bytes = comment_number(&text);
		usage->name = text;
	}
}

static int frame_compare(const struct digest_frame *left, const struct digest_frame *right)
{
	const int order = strcmp(left->name, right->name);

	return order ? order : (left->line > right->line) - (left->line < right->line);
}

static int site_compare_stacks(const void *a, const void *b)
{
	const struct digest_site *left = a, *right = b;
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
	const struct digest_site *left = a, *right = b;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (left->values[keys[i]] != right->values[keys[i]])
			return left->values[keys[i]] < right->values[keys[i]] ? 1 : -1;
	}
	return site_compare_stacks(a, b);
}

static void digest_merge_sites(struct digest *digest)
{
	struct digest_site *sites = digest->sites;
	size_t last = 0;

	if (!digest->site_count)
		return;
	qsort(sites, digest->site_count, sizeof(*sites), site_compare_stacks);
	for (size_t i = 1; i < digest->site_count; i++) {
		if (site_compare_stacks(&sites[last], &sites[i])) {
			sites[++last] = sites[i];
			continue;
		}
		for (size_t value = 0; value < PPROF_VALUE_COUNT; value++)
			sites[last].values[value] += sites[i].values[value];
	}
	digest->site_count = last + 1;
	qsort(sites, digest->site_count, sizeof(*sites), site_compare_bytes);
}

struct digest digest_read(const char *path)
{
	static struct tables tables;
	struct digest digest = { 0 };
	struct wire_field field;
	struct wire rest;

	tables.whole = wire_open(path);
	tables_read(&tables);
	for (rest = tables.whole; wire_next_field(&rest, &field);) {
		uint64_t string;

		while (field.number == PPROF_PROFILE_COMMENT &&
		       wire_next_number(&field.bytes, &string))
			digest_add_comment(&digest, tables_string(&tables, string));
	}
	if (!digest.command || !digest.moment_count)
		wire_refuse(&tables.whole, "another program wrote it");
	digest.interval = message_number(tables.whole, PPROF_PROFILE_PERIOD);
	for (rest = tables.whole; wire_next_field(&rest, &field);) {
		if (field.number == PPROF_PROFILE_SAMPLE)
			digest_add_sample(&digest, &tables, field.bytes);
	}
	digest_merge_sites(&digest);
	return digest;
}
