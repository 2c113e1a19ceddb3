/* SPDX-License-Identifier: MIT */
/* Walks the stacks in the order of their paths, in which each box covers a run of them. */
#include "tools/fallowctl/report/flame.h"

#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/report/markup.h"

/* A box with less than one part in so many would be under two pixels wide. */
#define SHARE_MIN 500

#define SHADES 8

const char flame_style[] =
	".flame,.flame div{display:flex;flex-wrap:wrap;align-content:flex-start;min-width:0;outline:0}\n"
	".flame span{flex:0 0 100%;min-width:0;overflow:hidden;text-overflow:ellipsis;white-space:nowrap;"
	"font:12px/18px system-ui,sans-serif;text-indent:4px;color:#111;cursor:zoom-in;"
	"background:hsl(calc(var(--hue,22) + 4*var(--shade,3)) 80% 75%);box-shadow:inset -1px -1px Canvas}\n"
	".flame .managed{--hue:185}.flame span:hover{filter:brightness(.9)}\n"
	".flame div:focus-within{width:100%!important}.flame div:focus>span{font-weight:600}\n"
	".flame div:focus-within:not(:focus)>div:not(:focus-within){display:none}\n";

struct flame {
	FILE *file;
	struct stacks paths;
	size_t *shared; /* how many boxes each path has in common with the one before */
	enum pprof_value value;
	size_t depth;			     /* of the innermost open box; the root's is 0 */
	uint64_t bytes[STACK_DEPTH_MAX + 1]; /* of each open box */
};

/* The same function always gets the same one. */
static unsigned int flame_shade(const char *label)
{
	unsigned int sum = 0;

	for (; *label; label++)
		sum += (unsigned char)*label;
	return sum % SHADES;
}

/* Widths are rounded down, or the last box in a full row might wrap. */
static void flame_open_box(struct flame *flame, const struct stack_frame *frame, uint64_t bytes)
{
	const double share = (double)size_min(bytes, flame->bytes[flame->depth]) /
			     (double)flame->bytes[flame->depth];
	const unsigned int thousandths = (unsigned int)(100000 * share);

	flame->bytes[++flame->depth] = bytes;
	fprintf(flame->file,
		"<div tabindex=-1 style=\"width:%u.%03u%%\"><span%s style=\"--shade:%u\" title=\"%s, %.1f%%: ",
		thousandths / 1000, thousandths % 1000, frame->is_managed ? " class=managed" : "",
		flame_shade(frame->label), text_of_bytes(bytes).text,
		100 * (double)bytes / (double)flame->bytes[0]);
	markup_text(flame->file, frame->name);
	fputs("\">", flame->file);
	markup_text(flame->file, frame->label);
	fputs("</span>\n", flame->file);
}

static void flame_close_boxes(struct flame *flame, size_t depth)
{
	for (; flame->depth > depth; flame->depth--)
		fputs("</div>", flame->file);
}

/* Opens the boxes that begin at the path @first. */
static void flame_write_path(struct flame *flame, size_t first)
{
	const struct stack *path = &flame->paths.all[first];

	/* It goes through a box that was too narrow to draw. */
	if (flame->shared[first] > flame->depth)
		return;
	flame_close_boxes(flame, flame->shared[first]);
	while (flame->depth < path->depth) {
		uint64_t bytes = path->values[flame->value];

		for (size_t i = first + 1;
		     i < flame->paths.count && flame->shared[i] > flame->depth; i++)
			bytes += flame->paths.all[i].values[flame->value];
		if (bytes <= flame->bytes[0] / SHARE_MIN)
			return;
		flame_open_box(flame, path->frames[path->depth - 1 - flame->depth], bytes);
	}
}

void flame_write(FILE *file, const char *heading, struct stacks stacks, enum pprof_value value)
{
	const struct stacks paths = stacks_by_path(stacks);
	struct flame flame = { .file = file, .paths.all = paths.all, .value = value };

	flame.shared = array_resize(NULL, paths.count, sizeof(*flame.shared));
	for (size_t i = 0; i < paths.count; i++) {
		struct stack *kept = &paths.all[flame.paths.count];

		if (stack_value(&paths.all[i], value) <= 0)
			continue;
		*kept = paths.all[i];
		flame.shared[flame.paths.count] =
			flame.paths.count ? stack_shared_depth(kept - 1, kept) : 0;
		flame.paths.count++;
		flame.bytes[0] += kept->values[value];
	}
	if (flame.bytes[0]) {
		fprintf(file,
			"<h2>%s</h2>\n<p>Callers are above the functions that they call. "
			"Click a box to zoom in, and the top one to zoom out.</p>\n"
			"<div class=flame><div tabindex=-1 style=\"width:100%%\"><span>all: %s</span>\n",
			heading, text_of_bytes(flame.bytes[0]).text);
		for (size_t i = 0; i < flame.paths.count; i++)
			flame_write_path(&flame, i);
		flame_close_boxes(&flame, 0);
		fputs("</div></div>\n", file);
	}
	free(flame.shared);
	free(paths.all);
}
