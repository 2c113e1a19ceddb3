/* SPDX-License-Identifier: MIT */
/* fallowctl snapshot: describes a snapshot's file, or checks all of it. */
#include <stdlib.h>
#include <string.h>

#include <fallow/snapshot.h>

#include "base/compiler.h"
#include "base/text/json.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/document.h"

static const char help[] =
	"Usage: fallowctl snapshot info [--json] FILE\n"
	"  or:  fallowctl snapshot verify FILE\n"
	"Describe a snapshot from its header and tables, or check every chunk of it.\n"
	"\n"
	"  --json       print the description as JSON\n"
	"  -h, --help   print this help\n"
	"\n"
	"The exit status is 1 if the file is not a whole snapshot that this release can read.\n";

static const char *const kinds[] = {
	[FALLOW_SNAPSHOT_ROOT] = "roots",
	[FALLOW_SNAPSHOT_CLASS] = "classes",
	[FALLOW_SNAPSHOT_NATIVE] = "natives",
};

/* Names are quoted in both formats, so that no name can be mistaken for other output. */
static void snapshot_note_name(enum fallow_snapshot_name kind, const char *name, void *data)
{
	FILE *file = ((struct document *)data)[kind].file;

	if (ftell(file))
		fputs(", ", file);
	json_write_string(file, name);
}

static void snapshot_print_text(const struct fallow_snapshot_info *info,
				const struct document *lists)
{
	printf("format       version %u, %s\n", info->version,
	       info->is_compressed ? "compressed" : "uncompressed");
	printf("file         %lu bytes\n", info->file_bytes);
	printf("image        %lu bytes in %lu chunks\n", info->image_bytes, info->chunks);
	printf("objects      %lu\n", info->objects);
	printf("fingerprint  %016lx\n", info->fingerprint);
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		printf("%-12s %s\n", kinds[kind], lists[kind].size ? lists[kind].text : "none");
}

static void snapshot_print_json(const struct fallow_snapshot_info *info,
				const struct document *lists)
{
	printf("{\n  \"version\": %u,\n  \"compressed\": %s,\n", info->version,
	       info->is_compressed ? "true" : "false");
	printf("  \"file_bytes\": %lu,\n  \"image_bytes\": %lu,\n", info->file_bytes,
	       info->image_bytes);
	printf("  \"chunks\": %lu,\n  \"objects\": %lu,\n  \"fingerprint\": \"%016lx\"",
	       info->chunks, info->objects, info->fingerprint);
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		printf(",\n  \"%s\": [%s]", kinds[kind], lists[kind].text);
	puts("\n}");
}

static void snapshot_describe(const char *path, bool json)
{
	struct fallow_snapshot_info info = { .size = sizeof(info) };
	struct document lists[ARRAY_SIZE(kinds)];
	struct fallow_error error;

	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		document_open(&lists[kind]);
	if (fallow_snapshot_inspect(path, &info, snapshot_note_name, lists, &error))
		command_fail(EXIT_FAILURE, "%s", error.message);
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		document_close(&lists[kind]);
	(json ? snapshot_print_json : snapshot_print_text)(&info, lists);
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		free(lists[kind].text);
}

static void snapshot_verify(const char *path)
{
	struct fallow_error error;
	int result;

	command_show_progress("checking chunks");
	result = fallow_snapshot_verify(path, &error);
	command_show_progress(NULL);
	if (result)
		command_fail(EXIT_FAILURE, "%s", error.message);
	puts("every chunk is whole");
}

static int snapshot_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		COMMAND_COMMON_OPTIONS,
	};
	char **operands;
	bool json = false;

	while (command_next_option_anywhere(argc, argv, options, help) != -1)
		json = true;
	if (argc - optind != 2)
		command_misused("name info or verify, and then one file");
	operands = argv + optind;
	if (strcmp(operands[0], "info") == 0)
		snapshot_describe(operands[1], json);
	else if (strcmp(operands[0], "verify") != 0)
		command_misused("unknown action '%s'; there are info and verify", operands[0]);
	else if (json)
		command_misused("--json goes with info");
	else
		snapshot_verify(operands[1]);
	return EXIT_SUCCESS;
}

const struct command snapshot_command = { "snapshot", snapshot_main };
