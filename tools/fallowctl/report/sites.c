/* SPDX-License-Identifier: MIT */
/* Writes a row for each site, which opens to show its heaviest stack. */
#include "tools/fallowctl/report/sites.h"

#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "tools/fallowctl/report/markup.h"

#define SITES_SHOWN 20
#define SHRUNK_SHOWN 5

static void sites_write_frame(FILE *file, const struct stack_frame *frame)
{
	fputs("<code", file);
	if (strcmp(frame->name, frame->label) != 0) {
		fputs(" title=\"", file);
		markup_text(file, frame->name);
		fputc('"', file);
	}
	fputc('>', file);
	markup_text(file, frame->label);
	fputs("</code>", file);
	if (!frame->file[0])
		return;
	fputs(" <small>", file);
	markup_text(file, frame->file);
	if (frame->line)
		fprintf(file, ":%lu", frame->line);
	fputs("</small>", file);
}

static void sites_begin_row(FILE *file, const struct stack *site)
{
	fputs("<tr><td><details><summary>", file);
	sites_write_frame(file, stack_site(site));
	if (site->class_name[0]) {
		fputs(" <small>of class ", file);
		markup_text(file, site->class_name);
		fputs("</small>", file);
	}
	if (stack_caller(site)) {
		fputs(" <small>from</small> ", file);
		sites_write_frame(file, stack_caller(site));
	}
	fputs("</summary>", file);
	if (site->merged > 1)
		fprintf(file, "<p>The heaviest of %zu stacks:</p>", site->merged);
	fputs("<ol>", file);
	for (size_t i = 0; i < site->depth; i++) {
		fputs("<li>", file);
		sites_write_frame(file, site->frames[i]);
	}
	fputs("</ol></details></td>", file);
}

static void sites_end_table(FILE *file, size_t count, size_t shown)
{
	fputs("</table>\n", file);
	if (count > shown)
		fprintf(file, "<p>And %zu more.</p>\n", count - shown);
}

void sites_write_top(FILE *file, struct stacks stacks)
{
	const struct stacks sites = stacks_by_site(stacks);
	bool has_live = false, has_peak = false;

	for (size_t i = 0; i < sites.count; i++) {
		const uint64_t *values = sites.all[i].values;

		has_live |= values[PPROF_LIVE_BYTES] != 0;
		has_peak |= values[PPROF_PEAK_BYTES] != values[PPROF_LIVE_BYTES];
	}
	fprintf(file,
		"<h2>Top allocation sites</h2>\n<table id=sites><tr><th>Site%s%s<th>Allocated</tr>\n",
		has_live ? "<th>Live<th>Objects" : "", has_peak ? "<th>At the peak" : "");
	for (size_t i = 0; i < size_min(sites.count, SITES_SHOWN); i++) {
		const uint64_t *values = sites.all[i].values;

		sites_begin_row(file, &sites.all[i]);
		if (has_live) {
			markup_bytes(file, "td", values[PPROF_LIVE_BYTES]);
			fprintf(file, "<td>%lu</td>", values[PPROF_LIVE_OBJECTS]);
		}
		if (has_peak)
			markup_bytes(file, "td", values[PPROF_PEAK_BYTES]);
		markup_bytes(file, "td", values[PPROF_ALLOCATED_BYTES]);
		fputs("</tr>\n", file);
	}
	sites_end_table(file, sites.count, SITES_SHOWN);
	free(sites.all);
}

/* @sites are sorted, so those that grew are at the start and those that shrank at the end. */
static void sites_write_changed(FILE *file, struct stacks sites, bool grew)
{
	const char *verb = grew ? "grew" : "shrank";
	const size_t shown = grew ? SITES_SHOWN : SHRUNK_SHOWN;
	size_t count = 0;

	for (; count < sites.count; count++) {
		const struct stack *site = &sites.all[grew ? count : sites.count - 1 - count];
		const int64_t change = stack_value(site, PPROF_LIVE_BYTES);

		if (grew ? change <= 0 : change >= 0)
			break;
		if (!count)
			fprintf(file,
				"<h2>What %s</h2>\n<table id=%s><tr><th>Site<th>Change<th>Objects"
				"<th>Before<th>After</tr>\n",
				verb, verb);
		if (count >= shown)
			continue;
		sites_begin_row(file, site);
		markup_change(file, "td", change);
		fprintf(file, "<td>%+ld</td>", stack_value(site, PPROF_LIVE_OBJECTS));
		markup_bytes(file, "td", site->base_live_bytes);
		markup_bytes(file, "td", site->base_live_bytes + site->values[PPROF_LIVE_BYTES]);
		fputs("</tr>\n", file);
	}
	if (count)
		sites_end_table(file, count, shown);
	else if (grew)
		fputs("<h2>No site grew</h2>\n", file);
}

void sites_write_changes(FILE *file, struct stacks stacks)
{
	const struct stacks sites = stacks_by_site(stacks);

	sites_write_changed(file, sites, true);
	sites_write_changed(file, sites, false);
	free(sites.all);
}
