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
	"Usage: fallowctl report [OPTION]... FILE\n"
	"Write one self-contained HTML page from a profile in pprof's format: memory over\n"
	"time, the top allocation sites, a flame graph, and the heap by space and size class.\n"
	"\n"
	"      --base OLD      show what grew between the profile OLD and FILE\n"
	"  -o, --output PAGE   where it goes; - is standard output (default FILE.html)\n"
	"  -h, --help          print this help\n"
	"\n"
	"The exit status is 1 if a file is not a profile from Fallow, or PAGE cannot be written.\n";

static void report_refuse_to_overwrite(const char *page, const char *profile)
{
	struct stat to, from;

	if (!document_is_stdout(page) && !stat(page, &to) && !stat(profile, &from) &&
	    to.st_dev == from.st_dev && to.st_ino == from.st_ino)
		command_fail(EXIT_FAILURE, "%s is the profile itself", page);
}

static int report_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "base", required_argument, NULL, 'b' },
		{ "output", required_argument, NULL, 'o' },
		COMMAND_COMMON_OPTIONS,
	};
	const char *page = NULL, *base_path = NULL;
	struct summary summary, base;
	struct document document;
	int option;

	while ((option = command_next_option_anywhere(argc, argv, options, help)) != -1) {
		if (option == 'b')
			base_path = optarg;
		else
			page = command_read_path(optarg);
	}
	if (argc - optind != 1)
		command_misused(base_path ? "name one profile after --base's: --base OLD NEW" :
					    "name one profile");
	if (strcmp(argv[optind], "-") == 0 && !page)
		command_misused("name the page with -o, since the profile is standard input");
	summary = summary_read(strcmp(argv[optind], "-") == 0 ? "/dev/stdin" : argv[optind]);
	if (!page)
		page = text_format("%s.html", summary.path);
	report_refuse_to_overwrite(page, summary.path);
	if (base_path) {
		base = summary_read(base_path);
		report_refuse_to_overwrite(page, base_path);
		if (summary_is_same_run(&base, &summary) &&
		    summary_end(&base)->time > summary_end(&summary)->time)
			warnx("warning: the base, %s, is the later of the two", base_path);
	}
	html_write(document_open(&document), &summary, base_path ? &base : NULL);
	document_save(&document, page);
	if (!document_is_stdout(page))
		warnx("wrote %s", page);
	return EXIT_SUCCESS;
}

const struct command report_command = { "report", report_main };
