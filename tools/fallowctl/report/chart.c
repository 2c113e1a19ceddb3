/* SPDX-License-Identifier: MIT */
/* Scales a profile's moments, and draws them. */
#include "tools/fallowctl/report/chart.h"

#include "tools/fallowctl/cli/text.h"

#define LEFT 84
#define WIDTH 840
#define TOP 12
#define HEIGHT 180
#define STRIP 20
#define STEPS 4

struct chart {
	FILE *file;
	const struct summary *summary;
	uint64_t duration;
	uint64_t step; /* the bytes between grid lines */
	int bottom;    /* of the grid and its strips */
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
			chart_x(chart, chart->duration / STEPS * i), chart->bottom + STRIP + 4,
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

static uint64_t moment_activity(const struct moment *moment, enum activity activity)
{
	return activity == ACTIVITY_PAGER ? moment->pager_bytes : moment->collections;
}

/* What there was between the moment @index and the one before. A fork starts the counts again. */
static uint64_t chart_activity_at(const struct summary *summary, enum activity activity,
				  size_t index)
{
	const uint64_t now = moment_activity(&summary->moments[index], activity);
	const uint64_t before = moment_activity(&summary->moments[index - 1], activity);

	return now < before ? now : now - before;
}

uint64_t chart_activity(const struct summary *summary, enum activity activity)
{
	uint64_t sum = 0;

	for (size_t i = 1; i < summary->moment_count; i++)
		sum += chart_activity_at(summary, activity, i);
	return sum;
}

/* Each mark ends at the first moment that shows the activity. */
static void chart_write_strip(const struct chart *chart, enum activity activity, int y)
{
	const char *name = activity == ACTIVITY_PAGER ? "pager" : "collections";

	fprintf(chart->file, "<text x=%d y=%d text-anchor=end>%s</text>\n", LEFT - 8, y + 11, name);
	for (size_t i = 1; i < chart->summary->moment_count; i++) {
		const uint64_t amount = chart_activity_at(chart->summary, activity, i);

		if (!amount)
			continue;
		fprintf(chart->file, "<rect class=%s x=%.1f y=%d width=2 height=13><title>", name,
			chart_x(chart, chart->summary->moments[i].time) - 2, y);
		if (activity == ACTIVITY_PAGER)
			fprintf(chart->file, "%s populated", text_of_bytes(amount).text);
		else
			fprintf(chart->file, "collections: %lu", amount);
		fputs("</title></rect>\n", chart->file);
	}
}

void chart_write(FILE *file, const struct summary *summary, uint64_t base_time)
{
	struct chart chart = { file, summary, STEPS, 256 * KIB, TOP + HEIGHT };
	bool has_resident = false;

	if (summary->moment_count < 2)
		return;
	for (size_t i = 0; i < summary->moment_count; i++) {
		chart.duration = size_max(chart.duration, summary->moments[i].time);
		chart_fit(&chart, summary->moments[i].live_bytes);
		chart_fit(&chart, summary->moments[i].resident_bytes);
		has_resident |= summary->moments[i].resident_bytes != 0;
	}
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		chart.bottom += chart_activity(summary, activity) ? STRIP : 0;
	fprintf(file,
		"<h2><span class=live>Live</span>%s memory</h2>\n"
		"<svg viewBox=\"0 0 %d %d\" role=img aria-label=\"Memory over time\">\n",
		has_resident ? " and <span class=resident>resident</span>" : "", LEFT + WIDTH + 32,
		chart.bottom + STRIP + 10);
	chart_write_grid(&chart);
	if (base_time)
		fprintf(file,
			"<path class=base d=\"M%.1f %dv%d\"/><text x=%.1f y=%d text-anchor=middle>base</text>\n",
			chart_x(&chart, base_time), TOP, HEIGHT, chart_x(&chart, base_time),
			TOP - 3);
	if (has_resident)
		chart_write_line(&chart, false);
	chart_write_line(&chart, true);
	for (int activity = 0, y = TOP + HEIGHT + 8; activity < ACTIVITY_COUNT; activity++) {
		if (!chart_activity(summary, (enum activity)activity))
			continue;
		chart_write_strip(&chart, (enum activity)activity, y);
		y += STRIP;
	}
	fputs("</svg>\n", file);
}
