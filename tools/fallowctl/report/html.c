/* SPDX-License-Identifier: MIT */
/* Lays the page out. Whatever comes from the profile goes through html_write_text(). */
#include "tools/fallowctl/report/html.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/compiler.h"
#include "tools/fallowctl/cli/text.h"

#define SITES_SHOWN 20
#define CLASSES_SHOWN 8

static const char head[] =
	"<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
	"<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
	"<style>\n"
	":root{color-scheme:light dark;--live:#1f6fd0;--resident:#d9822b;--faint:#8884;--soft:#777}\n"
	"body{font:15px/1.4 system-ui,sans-serif;max-width:62rem;margin:1.5rem auto;padding:0 1rem}\n"
	"h1{font-size:1.4rem;margin:0}h2{font-size:1.05rem;margin:1.4rem 0 .4rem}\n"
	"p,dt,th,small,ol{color:var(--soft)}p{margin:.3rem 0}code{overflow-wrap:anywhere}\n"
	"dl{display:flex;flex-wrap:wrap;gap:.6rem 2.6rem}dd{margin:0;font-size:1.3rem}\n"
	"svg{width:100%}text{font-size:12px;fill:var(--soft)}.grid{stroke:var(--faint)}\n"
	"polyline{fill:none;stroke-width:2;stroke-linejoin:round}\n"
	".live{color:var(--live);stroke:var(--live)}.resident{color:var(--resident);stroke:var(--resident)}\n"
	".collections{fill:#8a5cc7}.pager{fill:#2e9e6b}\n"
	".pair{display:flex;flex-wrap:wrap;gap:0 2.5rem}.pair section{flex:1 1 24rem}\n"
	"table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}\n"
	"th,td{padding:.2rem .5rem;text-align:right;vertical-align:top;white-space:nowrap;"
	"border-bottom:1px solid var(--faint)}th{font-weight:400}\n"
	"tr>:first-child{text-align:left;white-space:normal}\n"
	".bars{width:30%;vertical-align:middle}.bars div{height:5px;background:currentColor}\n"
	"summary{cursor:pointer}ol{margin:.2rem 0}\n"
	"</style>\n";

#define LEFT 84
#define WIDTH 840
#define TOP 12
#define HEIGHT 220
#define STRIP 20
#define STEPS 4

struct chart {
	FILE *file;
	const struct summary *summary;
	uint64_t duration;
	uint64_t step; /* the bytes between grid lines */
};

static double chart_x(const struct chart *chart, uint64_t time)
{
	return LEFT + WIDTH * (double)time / (double)chart->duration;
}

static double chart_y(const struct chart *chart, uint64_t bytes)
{
	return TOP + HEIGHT - HEIGHT * (double)bytes / STEPS / (double)chart->step;
}

/* Grows the step to three or four times a power of two, so that every label is round. */
static void chart_fit(struct chart *chart, uint64_t bytes)
{
	while (chart->step < bytes / STEPS)
		chart->step += chart->step / (chart->step % 3 ? 2 : 3);
}

static void chart_write_grid(const struct chart *chart)
{
	for (uint64_t i = 0; i <= STEPS; i++) {
		const double y = chart_y(chart, i * chart->step);

		fprintf(chart->file,
			"<path class=grid d=\"M%d %.1fh%d\"/><text x=%d y=%.1f text-anchor=end>%s</text>\n",
			LEFT, y, WIDTH, LEFT - 8, y + 4, text_of_bytes(i * chart->step).text);
		fprintf(chart->file, "<text x=%.1f y=%d text-anchor=middle>%s</text>\n",
			chart_x(chart, chart->duration / STEPS * i), TOP + HEIGHT + 3 * STRIP + 4,
			i ? text_of_time(chart->duration / STEPS * i).text : "0");
	}
}

static void chart_write_line(const struct chart *chart, bool is_live)
{
	fprintf(chart->file, "<polyline class=%s points=\"", is_live ? "live" : "resident");
	for (size_t i = 0; i < chart->summary->moment_count; i++) {
		const struct moment *moment = &chart->summary->moments[i];

		if (is_live || moment->resident_bytes)
			fprintf(chart->file, "%.1f,%.1f ", chart_x(chart, moment->time),
				chart_y(chart,
					is_live ? moment->live_bytes : moment->resident_bytes));
	}
	fputs("\"/>\n", chart->file);
}

/* Each mark ends at the first moment that shows the activity. */
static void chart_write_strip(const struct chart *chart, bool is_pager)
{
	const char *name = is_pager ? "pager" : "collections";
	const int y = TOP + HEIGHT + (is_pager ? STRIP : 0) + 8;
	uint64_t before = 0;

	fprintf(chart->file, "<text x=%d y=%d text-anchor=end>%s</text>\n", LEFT - 8, y + 11, name);
	for (size_t i = 0; i < chart->summary->moment_count; i++) {
		const struct moment *moment = &chart->summary->moments[i];
		const uint64_t now = is_pager ? moment->pager_bytes : moment->collections;

		if (now > before) {
			fprintf(chart->file, "<rect class=%s x=%.1f y=%d width=2 height=13><title>",
				name, chart_x(chart, moment->time) - 2, y);
			if (is_pager)
				fprintf(chart->file, "%s populated",
					text_of_bytes(now - before).text);
			else
				fprintf(chart->file, "collections: %lu", now - before);
			fputs("</title></rect>\n", chart->file);
		}
		before = now;
	}
}

/* An SVG of memory over time: two lines on a grid, and a strip each for collections and the pager. */
static void chart_write(FILE *file, const struct summary *summary)
{
	struct chart chart = { file, summary, STEPS, 256 * KIB };

	for (size_t i = 0; i < summary->moment_count; i++) {
		if (summary->moments[i].time > chart.duration)
			chart.duration = summary->moments[i].time;
		chart_fit(&chart, summary->moments[i].live_bytes);
		chart_fit(&chart, summary->moments[i].resident_bytes);
	}
	fprintf(file, "<svg viewBox=\"0 0 %d %d\" role=img aria-label=\"Memory over time\">\n",
		LEFT + WIDTH + 32, TOP + HEIGHT + 3 * STRIP + 10);
	chart_write_grid(&chart);
	chart_write_line(&chart, false);
	chart_write_line(&chart, true);
	chart_write_strip(&chart, false);
	chart_write_strip(&chart, true);
	fputs("</svg>\n", file);
}

static void html_write_text(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("&<>\"'", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc((unsigned char)*text < ' ' ? ' ' : *text, file);
	}
}

static void html_write_bytes(FILE *file, const char *tag, uint64_t bytes)
{
	fprintf(file, "<%s title=\"%lu bytes\">%s</%s>", tag, bytes, text_of_bytes(bytes).text,
		tag);
}

static void html_write_totals(FILE *file, const struct summary *summary)
{
	const struct moment *last = &summary->moments[summary->moment_count - 1];
	const struct {
		const char *name;
		uint64_t bytes;
	} figures[] = {
		{ "Live", summary->totals[PPROF_LIVE_BYTES] },
		{ "Resident", last->resident_bytes },
		{ "Live at the peak", summary->totals[PPROF_PEAK_BYTES] },
		{ "Allocated", summary->totals[PPROF_ALLOCATED_BYTES] },
		{ "Populated by the pager", last->pager_bytes },
	};

	fprintf(file, "<h1>Memory of process %lu</h1>\n<p><code id=command>", summary->pid);
	html_write_text(file, summary->command);
	fprintf(file, "</code></p>\n<p>After %s, with a sample for every %s allocated.</p>\n<dl>\n",
		text_of_time(last->time).text, text_of_bytes(summary->interval).text);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		fprintf(file, "<div><dt>%s</dt>", figures[i].name);
		html_write_bytes(file, "dd", figures[i].bytes);
		fputs("</div>\n", file);
	}
	fprintf(file, "<div><dt>Collections</dt><dd>%lu</dd></div>\n</dl>\n", last->collections);
}

static uint64_t usage_weight(const struct fallow_usage *usage)
{
	return size_max(usage->resident_bytes, usage->live_bytes);
}

static int usage_compare(const void *a, const void *b)
{
	return (usage_weight(a) < usage_weight(b)) - (usage_weight(a) > usage_weight(b));
}

static void html_write_usage(FILE *file, const struct fallow_usage *usage, uint64_t most)
{
	fputs("<tr><td>", file);
	html_write_text(file, usage->name);
	fputs("</td>", file);
	html_write_bytes(file, "td", usage->live_bytes);
	html_write_bytes(file, "td", usage->resident_bytes);
	fprintf(file,
		"<td class=bars><div class=live style=\"width:%.1f%%\"></div>"
		"<div class=resident style=\"width:%.1f%%\"></div></td></tr>\n",
		100 * (double)usage->live_bytes / (double)most,
		100 * (double)usage->resident_bytes / (double)most);
}

/* The usages are sorted, from the largest. */
static void html_write_usages(FILE *file, const struct summary *summary,
			      enum fallow_usage_kind kind)
{
	const bool is_space = kind == FALLOW_USAGE_SPACE;
	struct fallow_usage others = { .name = "others" };
	uint64_t most = 1;
	size_t shown = 0;

	fprintf(file, "<section><h2>By %s</h2>\n<table><tr><th>%s<th>Live<th>Resident<th></tr>\n",
		is_space ? "space" : "size class", is_space ? "Space" : "Bytes, up to");
	for (size_t i = 0; i < summary->usage_count; i++) {
		const struct fallow_usage *usage = &summary->usages[i];

		if (usage->kind != kind)
			continue;
		most = shown++ ? most : usage_weight(usage) + 1;
		if (is_space || shown <= CLASSES_SHOWN) {
			html_write_usage(file, usage, most);
			continue;
		}
		others.live_bytes += usage->live_bytes;
		others.resident_bytes += usage->resident_bytes;
	}
	if (usage_weight(&others))
		html_write_usage(file, &others, size_max(most, usage_weight(&others)));
	fputs("</table></section>\n", file);
}

static void html_write_frame(FILE *file, const struct summary_frame *frame)
{
	fputs("<code>", file);
	html_write_text(file, frame->name);
	fputs("</code>", file);
	if (!frame->file[0])
		return;
	fputs(" <small>", file);
	html_write_text(file, basename(frame->file));
	fprintf(file, ":%lu</small>", frame->line);
}

static void html_write_site(FILE *file, const struct summary_site *site)
{
	fputs("<tr><td><details><summary>", file);
	html_write_frame(file, &site->frames[0]);
	if (site->class_name[0]) {
		fputs(" <small>of class ", file);
		html_write_text(file, site->class_name);
		fputs("</small>", file);
	}
	if (site->depth > 1 || site->described.name[0]) {
		fputs(" <small>from</small> ", file);
		html_write_frame(file,
				 site->described.name[0] ? &site->described : &site->frames[1]);
	}
	fputs("</summary><ol>", file);
	for (size_t i = 0; i < site->depth; i++) {
		fputs("<li>", file);
		html_write_frame(file, &site->frames[i]);
	}
	fputs("</ol></details></td>", file);
	html_write_bytes(file, "td", site->values[PPROF_LIVE_BYTES]);
	fprintf(file, "<td>%lu</td>", site->values[PPROF_LIVE_OBJECTS]);
	html_write_bytes(file, "td", site->values[PPROF_PEAK_BYTES]);
	html_write_bytes(file, "td", site->values[PPROF_ALLOCATED_BYTES]);
	fputs("</tr>\n", file);
}

void html_write(FILE *file, const struct summary *summary)
{
	fprintf(file, "%s<title>Memory of process %lu</title>\n", head, summary->pid);
	html_write_totals(file, summary);
	fputs("<h2><span class=live>Live</span> and <span class=resident>resident</span> memory</h2>\n",
	      file);
	chart_write(file, summary);
	if (summary->usage_count) {
		qsort(summary->usages, summary->usage_count, sizeof(*summary->usages),
		      usage_compare);
		fputs("<div class=pair>\n", file);
		html_write_usages(file, summary, FALLOW_USAGE_SPACE);
		html_write_usages(file, summary, FALLOW_USAGE_SIZE_CLASS);
		fputs("</div>\n", file);
	} else {
		fputs("<p>There are no figures by space: the process's page map could not be read.</p>\n",
		      file);
	}
	fputs("<h2>Top allocation sites</h2>\n<table id=sites><tr><th>Site<th>Live<th>Objects"
	      "<th>At the peak<th>Allocated</tr>\n",
	      file);
	for (size_t i = 0; i < summary->site_count && i < SITES_SHOWN; i++)
		html_write_site(file, &summary->sites[i]);
	fprintf(file,
		"</table>\n<p>Sites in all: %zu. Their figures, and the live line, are estimated from "
		"samples. <code>go tool pprof -http : FILE</code> draws whole stacks.</p>\n</html>\n",
		summary->site_count);
}
