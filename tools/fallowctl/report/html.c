/* SPDX-License-Identifier: MIT */
/* Lays the page out, and leaves out the figures and sections that would say nothing. */
#include "tools/fallowctl/report/html.h"

#include <stdlib.h>

#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/report/chart.h"
#include "tools/fallowctl/report/flame.h"
#include "tools/fallowctl/report/markup.h"
#include "tools/fallowctl/report/sites.h"
#include "tools/fallowctl/report/usages.h"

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
	".collections{fill:#8a5cc7}.pager{fill:#2e9e6b}.base{stroke:var(--soft);stroke-dasharray:4 3}\n"
	".pair{display:flex;flex-wrap:wrap;gap:0 2.5rem}.pair section{flex:1 1 24rem}\n"
	"table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}\n"
	"th,td{padding:.2rem .5rem;text-align:right;vertical-align:top;white-space:nowrap;"
	"border-bottom:1px solid var(--faint)}th{font-weight:400}\n"
	"tr>:first-child{text-align:left;white-space:normal}\n"
	".bars{width:30%;vertical-align:middle}.bars div{height:5px;background:currentColor}\n"
	"summary{cursor:pointer}ol{margin:.2rem 0}\n";

static void html_write_heading(FILE *file, const struct summary *summary,
			       const struct summary *base)
{
	const char *title = base ? "Growth" : "Memory";

	fprintf(file, "%s%s</style>\n<title>%s of process %lu</title>\n", head, flame_style, title,
		summary->pid);
	fprintf(file, "<h1>%s of process %lu</h1>\n<p><code id=command>", title, summary->pid);
	markup_text(file, summary->command);
	fputs("</code></p>\n<p>", file);
	if (base) {
		fputs("From <code>", file);
		markup_text(file, base->path);
		fputs("</code>", file);
		if (base->pid != summary->pid)
			fprintf(file, ", of process %lu,", base->pid);
		fputs(" to <code>", file);
		markup_text(file, summary->path);
		fputs("</code>. ", file);
	}
	fprintf(file, "Estimated from %s of sampling, with a sample for every %s allocated.</p>\n",
		text_of_time(summary_end(summary)->time).text,
		text_of_bytes(summary->interval).text);
	if (summary->warning) {
		fputs("<p><strong>", file);
		markup_text(file, summary->warning);
		fputs(".</strong></p>\n", file);
	}
}

static void html_write_figure(FILE *file, const char *name, uint64_t bytes)
{
	fprintf(file, "<div><dt>%s</dt>", name);
	markup_bytes(file, "dd", bytes);
	fputs("</div>\n", file);
}

static void html_write_change(FILE *file, const char *name, uint64_t before, uint64_t after)
{
	fprintf(file, "<div><dt>%s</dt>", name);
	markup_change(file, "dd", (int64_t)(after - before));
	fputs("</div>\n", file);
}

static void html_write_profile(FILE *file, const struct summary *summary, struct stacks stacks)
{
	const uint64_t live = summary->totals[PPROF_LIVE_BYTES],
		       peak = summary->totals[PPROF_PEAK_BYTES];
	const uint64_t populated = chart_activity(summary, ACTIVITY_PAGER);
	const uint64_t collections = chart_activity(summary, ACTIVITY_COLLECTIONS);

	fputs("<dl>\n", file);
	html_write_figure(file, "Live", live);
	if (summary_end(summary)->resident_bytes)
		html_write_figure(file, "Resident", summary_end(summary)->resident_bytes);
	if (peak > live)
		html_write_figure(file, "Live at the peak", peak);
	html_write_figure(file, "Allocated", summary->totals[PPROF_ALLOCATED_BYTES]);
	if (populated)
		html_write_figure(file, "Populated by the pager", populated);
	if (collections)
		fprintf(file, "<div><dt>Collections</dt><dd>%lu</dd></div>\n", collections);
	fputs("</dl>\n", file);
	chart_write(file, summary, 0);
	if (stacks.count)
		sites_write_top(file, stacks);
	else
		fputs("<h2>No allocation was sampled</h2>\n", file);
	flame_write(file, "Live bytes by stack", stacks, PPROF_LIVE_BYTES);
	/* A program that frees its data before it exits would otherwise show next to nothing. */
	if (peak / 2 > live)
		flame_write(file, "Bytes at the peak by stack", stacks, PPROF_PEAK_BYTES);
}

static void html_write_growth(FILE *file, const struct summary *summary, const struct summary *base,
			      struct stacks stacks)
{
	const struct moment *before = summary_end(base), *after = summary_end(summary);
	const bool is_sequel = summary_is_same_run(base, summary) && before->time < after->time;

	fputs("<dl>\n", file);
	html_write_change(file, "Change in live", base->totals[PPROF_LIVE_BYTES],
			  summary->totals[PPROF_LIVE_BYTES]);
	if (before->resident_bytes && after->resident_bytes)
		html_write_change(file, "Change in resident", before->resident_bytes,
				  after->resident_bytes);
	html_write_figure(file, "Live", summary->totals[PPROF_LIVE_BYTES]);
	if (is_sequel) {
		fprintf(file, "<div><dt>Time between</dt><dd>%s</dd></div>\n",
			text_of_time(after->time - before->time).text);
		html_write_figure(file, "Allocated between",
				  size_excess(summary->totals[PPROF_ALLOCATED_BYTES],
					      base->totals[PPROF_ALLOCATED_BYTES]));
	}
	fputs("</dl>\n", file);
	chart_write(file, summary, is_sequel ? before->time : 0);
	sites_write_changes(file, stacks);
	flame_write(file, "Growth by stack", stacks, PPROF_LIVE_BYTES);
}

void html_write(FILE *file, const struct summary *summary, const struct summary *base)
{
	const struct stacks stacks =
		stacks_subtract(summary->stacks, base ? base->stacks : (struct stacks){ 0 });

	html_write_heading(file, summary, base);
	if (base)
		html_write_growth(file, summary, base, stacks);
	else
		html_write_profile(file, summary, stacks);
	usages_write(file, summary, base);
	fputs("</html>\n", file);
	free(stacks.all);
}
