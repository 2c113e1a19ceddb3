/* SPDX-License-Identifier: MIT */
/* fallowctl report: turns a profile into a page. */
#include <err.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/document.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/report/html.h"
#include "tools/fallowctl/report/summary.h"

static const char help[] =
	"Usage: fallowctl report [-o PAGE] FILE\n"
	"Write one self-contained HTML page from a profile in pprof's format: memory over\n"
	"time, by space and by size class, and the top allocation sites.\n"
	"\n"
	"  -o, --output PAGE   where it goes; - is standard output (default FILE.html)\n"
	"  -h, --help          print this help\n"
	"\n"
	"The exit status is 1 if FILE is not a profile from Fallow, or PAGE cannot be written.\n";

static void report_refuse_to_overwrite(const char *page, const char *profile)
{
	struct stat to, from;

	if (!stat(page, &to) && !stat(profile, &from) && to.st_dev == from.st_dev &&
	    to.st_ino == from.st_ino)
		command_fail(EXIT_FAILURE, "%s is the profile itself", page);
}

static int report_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		COMMAND_COMMON_OPTIONS,
	};
	const char *page = NULL;
	struct summary summary;
	struct document document;

	while (command_next_option_anywhere(argc, argv, options, help) != -1)
		page = command_read_path(optarg);
	if (argc - optind != 1)
		command_misused("name one profile");
	summary = summary_read(argv[optind]);
	if (page && strcmp(page, "-") == 0) {
		html_write(stdout, &summary);
		return EXIT_SUCCESS;
	}
	if (!page)
		page = text_format("%s.html", argv[optind]);
	report_refuse_to_overwrite(page, argv[optind]);
	html_write(document_open(&document), &summary);
	document_save(&document, page);
	warnx("wrote %s", page);
	return EXIT_SUCCESS;
}

const struct command report_command = { "report", report_main };
