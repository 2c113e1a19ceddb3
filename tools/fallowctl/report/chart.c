/* SPDX-License-Identifier: MIT */
/* Draws two lines over a grid, and under them a strip each for collections and the pager. */
#include "tools/fallowctl/report/chart.h"

#include <stdbool.h>

#include "base/compiler.h"
#include "tools/fallowctl/cli/text.h"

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
		const struct summary_moment *moment = &chart->summary->moments[i];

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
		const struct summary_moment *moment = &chart->summary->moments[i];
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

void chart_write(FILE *file, const struct summary *summary)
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
