/* SPDX-License-Identifier: MIT */
/* Takes readings and prints them. */
#include "reading.h"

#include <stdlib.h>

#include "base/text/figures.h"
#include "base/text/json.h"
#include "quantity.h"
#include "util.h"

/* A table for people has only the size classes that hold this share of Fallow's resident memory. */
#define SHOWN_SHARE 200

static const struct kind {
	const char *heading;
	const char *label;
	const char *member;
} kinds[] = {
	[FALLOW_USAGE_TOTAL] = { "", "scope", "totals" },
	[FALLOW_USAGE_SPACE] = { "space", "space", "spaces" },
	[FALLOW_USAGE_SIZE_CLASS] = { "size class", "size_class", "size_classes" },
	[FALLOW_USAGE_NODE] = { "node", "node", "nodes" },
};

static void reading_add(const struct fallow_usage *usage, void *data)
{
	struct reading *reading = data;

	reading->usages = xreallocarray(reading->usages, reading->usage_count + 1, sizeof(*usage));
	reading->usages[reading->usage_count] = *usage;
	reading->usages[reading->usage_count++].name = xformat("%s", usage->name);
}

int reading_take(struct reading *reading, pid_t pid, struct fallow_error *error)
{
	*reading = (struct reading){ .pid = pid, .stats.size = sizeof(reading->stats) };
	return fallow_inspect(pid, &reading->stats, reading_add, reading, error);
}

void reading_free(struct reading *reading)
{
	for (size_t i = 0; i < reading->usage_count; i++)
		free((char *)reading->usages[i].name);
	free(reading->usages);
}

/* The process's own comes first. */
static const struct fallow_usage *reading_total(const struct reading *reading)
{
	return &reading->usages[1];
}

/* The share of Fallow's resident memory that holds nothing live. */
static double reading_fragmentation(const struct reading *reading)
{
	const struct fallow_usage *total = reading_total(reading);

	return total->live_bytes < total->resident_bytes ?
		       1 - (double)total->live_bytes / (double)total->resident_bytes :
		       0;
}

static bool reading_starts_kind(const struct reading *reading, size_t index)
{
	return !index || reading->usages[index].kind != reading->usages[index - 1].kind;
}

static void reading_print_row(const struct fallow_usage *usage)
{
	printf("  %-12s %10s %10s %10s\n", usage->name, quantity_of_bytes(usage->live_bytes).text,
	       quantity_of_bytes(usage->resident_bytes).text,
	       quantity_of_bytes(usage->reserved_bytes).text);
}

static void reading_print_table(const struct reading *reading)
{
	const uint64_t least = reading_total(reading)->resident_bytes / SHOWN_SHARE;
	struct fallow_usage others = { .name = "others" };

	for (size_t i = 0; i < reading->usage_count; i++) {
		const struct fallow_usage *usage = &reading->usages[i];

		if (usage->kind == FALLOW_USAGE_NODE && others.reserved_bytes) {
			reading_print_row(&others);
			others.reserved_bytes = 0;
		}
		if (reading_starts_kind(reading, i))
			printf("\n%-14s %10s %10s %10s\n", kinds[usage->kind].heading, "live",
			       "resident", "reserved");
		if (usage->kind != FALLOW_USAGE_SIZE_CLASS || usage->resident_bytes >= least ||
		    usage->live_bytes >= least) {
			reading_print_row(usage);
			continue;
		}
		others.live_bytes += usage->live_bytes;
		others.resident_bytes += usage->resident_bytes;
		others.reserved_bytes += usage->reserved_bytes;
	}
}

void reading_print_cold(const struct reading *reading)
{
	const struct fallow_stats *stats = &reading->stats;

	printf("cold           %s, kept in %s of memory", quantity_of_bytes(stats->cold_bytes).text,
	       quantity_of_bytes(stats->cold_stored_bytes).text);
	if (stats->cold_file_bytes)
		printf(" and %s of a file", quantity_of_bytes(stats->cold_file_bytes).text);
	printf("; %lu faults, and about %s lost\n", stats->cold_faults,
	       quantity_of_time(stats->cold_lost_ns).text);
}

void reading_print_text(const struct reading *reading)
{
	const struct fallow_stats *stats = &reading->stats;

	printf("process        %d\n", (int)reading->pid);
	printf("mode           %s: %s\n", fallow_pager_mode_name(stats->pager_mode),
	       stats->pager_reason);
	printf("fragmentation  %.0f%% of Fallow's resident memory holds nothing live\n",
	       100 * reading_fragmentation(reading));
	printf("returned       %s\n", quantity_of_bytes(stats->returned_bytes).text);
	printf("populated      %s by the pager, %s wasted\n",
	       quantity_of_bytes(stats->pager_moved_bytes + stats->pager_copied_bytes +
				 stats->pager_populated_bytes)
		       .text,
	       quantity_of_bytes(stats->pager_wasted_bytes).text);
	printf("pager faults   %lu", stats->pager_faults);
	if (stats->pager_faults)
		printf(", answered in %s on average and %s at most",
		       quantity_of_time(stats->pager_fault_ns / stats->pager_faults).text,
		       quantity_of_time(stats->pager_longest_fault_ns).text);
	printf("\ncollections    %lu young, %lu old, %lu full", stats->young_collections,
	       stats->old_collections, stats->full_collections);
	if (stats->pause_ns)
		printf("; paused %s in all and %s at most", quantity_of_time(stats->pause_ns).text,
		       quantity_of_time(stats->longest_pause_ns).text);
	putchar('\n');
	if (stats->cold_probed_bytes)
		reading_print_cold(reading);
	reading_print_table(reading);
}

void reading_print_json(const struct reading *reading)
{
	printf("{\"pid\": %d, \"pager_mode\": \"%s\", \"pager_reason\": ", (int)reading->pid,
	       fallow_pager_mode_name(reading->stats.pager_mode));
	json_write_string(stdout, reading->stats.pager_reason);
	printf(", \"fragmentation\": %.4f", reading_fragmentation(reading));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		printf(", \"%s\": %lu", figures[i].name, figure_read(&figures[i], &reading->stats));
	for (enum fallow_usage_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		printf(", \"%s\": {", kinds[kind].member);
		for (size_t i = 0; i < reading->usage_count; i++) {
			const struct fallow_usage *usage = &reading->usages[i];

			if (usage->kind == kind)
				printf("%s\"%s\": {\"live_bytes\": %lu, \"resident_bytes\": %lu, "
				       "\"reserved_bytes\": %lu}",
				       reading_starts_kind(reading, i) ? "" : ", ", usage->name,
				       usage->live_bytes, usage->resident_bytes,
				       usage->reserved_bytes);
		}
		putchar('}');
	}
	puts("}");
}

/* OpenMetrics has times in seconds. */
static void reading_print_metric(const struct figure *figure, uint64_t value)
{
	const int length = (int)strlen(figure->name);
	const bool is_time = strcmp(figure->name + length - 3, "_ns") == 0;
	char *name = xformat("fallow_%.*s%s", is_time ? length - 2 : length, figure->name,
			     is_time ? "seconds" : "");

	printf("# TYPE %s %s\n%s%s ", name, figure->is_total ? "counter" : "gauge", name,
	       figure->is_total ? "_total" : "");
	if (is_time)
		printf("%.9f\n", (double)value / 1e9);
	else
		printf("%lu\n", value);
	free(name);
}

static void reading_print_family(const struct reading *reading, const char *measure, size_t offset)
{
	for (size_t i = 0; i < reading->usage_count; i++) {
		const struct fallow_usage *usage = &reading->usages[i];
		const char *label = kinds[usage->kind].label;

		if (reading_starts_kind(reading, i))
			printf("# TYPE fallow_%s_%s gauge\n", label, measure);
		printf("fallow_%s_%s{%s=\"%s\"} %lu\n", label, measure, label, usage->name,
		       *(const uint64_t *)(const void *)((const char *)usage + offset));
	}
}

void reading_print_openmetrics(const struct reading *reading)
{
	/* The reason is printable ASCII, which both formats quote alike. */
	printf("# TYPE fallow_pager info\nfallow_pager_info{mode=\"%s\",reason=",
	       fallow_pager_mode_name(reading->stats.pager_mode));
	json_write_string(stdout, reading->stats.pager_reason);
	printf("} 1\n# TYPE fallow_fragmentation_ratio gauge\nfallow_fragmentation_ratio %.4f\n",
	       reading_fragmentation(reading));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		reading_print_metric(&figures[i], figure_read(&figures[i], &reading->stats));
	reading_print_family(reading, "live_bytes", offsetof(struct fallow_usage, live_bytes));
	reading_print_family(reading, "resident_bytes",
			     offsetof(struct fallow_usage, resident_bytes));
	reading_print_family(reading, "reserved_bytes",
			     offsetof(struct fallow_usage, reserved_bytes));
	puts("# EOF");
}
