/* SPDX-License-Identifier: MIT */
/* Writes a row with bars for each large part, and one for all the others. */
#include "tools/fallowctl/report/usages.h"

#include <stdlib.h>
#include <string.h>

#include "tools/fallowctl/report/markup.h"

#define CLASSES_SHOWN 8

/* A size class gets a row if it has at least one byte in so many of the largest one's. */
#define SHARE_MIN 200

struct usage_table {
	FILE *file;
	const struct summary *base; /* NULL unless it has usages */
	enum fallow_usage_kind kind;
	uint64_t most;
};

static uint64_t usage_weight(const struct fallow_usage *usage)
{
	return size_max(usage->resident_bytes, usage->live_bytes);
}

static int usage_compare(const void *a, const void *b)
{
	return (usage_weight(a) < usage_weight(b)) - (usage_weight(a) > usage_weight(b));
}

/* The base's live bytes in the part @name, or in all parts if that is NULL. */
static uint64_t table_base_bytes(const struct usage_table *table, const char *name)
{
	uint64_t bytes = 0;

	for (size_t i = 0; table->base && i < table->base->usage_count; i++) {
		const struct fallow_usage *usage = &table->base->usages[i];

		if (usage->kind == table->kind && (!name || strcmp(usage->name, name) == 0))
			bytes += usage->live_bytes;
	}
	return bytes;
}

static void table_write_row(const struct usage_table *table, const struct fallow_usage *usage,
			    uint64_t base_bytes)
{
	const double most = (double)size_max(table->most, usage_weight(usage));

	fputs("<tr><td>", table->file);
	markup_text(table->file, usage->name);
	fputs("</td>", table->file);
	if (table->base)
		markup_change(table->file, "td", (int64_t)(usage->live_bytes - base_bytes));
	markup_bytes(table->file, "td", usage->live_bytes);
	markup_bytes(table->file, "td", usage->resident_bytes);
	fprintf(table->file,
		"<td class=bars><div class=live style=\"width:%.1f%%\"></div>"
		"<div class=resident style=\"width:%.1f%%\"></div></td></tr>\n",
		100 * (double)usage->live_bytes / most, 100 * (double)usage->resident_bytes / most);
}

static void table_write(struct usage_table table, const struct summary *summary)
{
	const bool is_space = table.kind == FALLOW_USAGE_SPACE;
	uint64_t base_rest = table_base_bytes(&table, NULL);
	struct fallow_usage others = { .name = "others" };
	size_t shown = 0;

	for (size_t i = 0; i < summary->usage_count; i++) {
		const struct fallow_usage *usage = &summary->usages[i];

		if (usage->kind != table.kind || !usage_weight(usage))
			continue;
		if (!shown) {
			table.most = usage_weight(usage);
			fprintf(table.file,
				"<section><h2>The whole heap by %s</h2>\n<table><tr><th>%s%s<th>Live<th>Resident<th></tr>\n",
				is_space ? "space" : "size class", is_space ? "Space" : "Up to",
				table.base ? "<th>Change" : "");
		}
		if (is_space ||
		    (shown < CLASSES_SHOWN && usage_weight(usage) >= table.most / SHARE_MIN)) {
			table_write_row(&table, usage, table_base_bytes(&table, usage->name));
			base_rest -= table_base_bytes(&table, usage->name);
			shown++;
			continue;
		}
		others.live_bytes += usage->live_bytes;
		others.resident_bytes += usage->resident_bytes;
	}
	if (!shown)
		return;
	if (usage_weight(&others) || base_rest)
		table_write_row(&table, &others, base_rest);
	fputs("</table></section>\n", table.file);
}

void usages_write(FILE *file, const struct summary *summary, const struct summary *base)
{
	if (!summary->usage_count)
		return;
	if (base && !base->usage_count)
		base = NULL;
	qsort(summary->usages, summary->usage_count, sizeof(*summary->usages), usage_compare);
	fputs("<div class=pair>\n", file);
	table_write((struct usage_table){ file, base, FALLOW_USAGE_SPACE, 0 }, summary);
	table_write((struct usage_table){ file, base, FALLOW_USAGE_SIZE_CLASS, 0 }, summary);
	fputs("</div>\n", file);
}
