/* SPDX-License-Identifier: MIT */
/* The command. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "lisp.h"

static const char usage[] =
	"usage: lisp [--no-jit] [--limit MIB] [--image SNAPSHOT] [--save SNAPSHOT] [FILE]...\n"
	"Loads the files, and then saves a snapshot or calls (main).\n";

struct job {
	char **paths;
	const char *save;
	char *source;
};

static void load(struct job *job, const char *path)
{
	FILE *file = fopen(path, "r");
	size_t size = 0;
	int error;

	if (!file)
		fail("%s: %s", path, strerror(errno));
	free(job->source);
	job->source = NULL;
	error = getdelim(&job->source, &size, '\0', file) < 0 ? (feof(file) ? -1 : errno) : 0;
	fclose(file);
	if (error > 0)
		fail("%s: %s", path, strerror(error));
	if (!error)
		lisp_evaluate(job->source + (strncmp(job->source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
}

static void run(void *data)
{
	struct job *job = data;

	for (; *job->paths; job->paths++)
		load(job, *job->paths);
	if (job->save)
		lisp_save(job->save);
	else if (AS(symbol, intern("main"))->global == UNBOUND)
		fail("main is not defined");
	else
		apply_to(AS(symbol, intern("main"))->global, NULL);
	workers_join_all();
}

int main(int argc, char **argv)
{
	static const struct option known[] = { { "no-jit", no_argument, NULL, 'n' },
					       { "limit", required_argument, NULL, 'l' },
					       { "image", required_argument, NULL, 'i' },
					       { "save", required_argument, NULL, 's' },
					       { 0 } };
	const struct fallow_heap_options shared = { .size = sizeof(shared),
						    .tag_mask = TAG_MASK,
						    .cleared = CLEARED,
						    .refers_outside = true,
						    .is_shared = true };
	struct options options = { 0 };
	struct fallow_error error;
	struct job job = { 0 };
	bool succeeded;

	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		char *end = NULL;

		options.interprets |= option == 'n';
		options.limit = option == 'l' ? strtoul(optarg, &end, 10) << 20 : options.limit;
		options.image = option == 'i' ? optarg : options.image;
		job.save = option == 's' ? optarg : job.save;
		if (option == '?' || (end && *end))
			return fputs(usage, stderr), 2;
	}
	job.paths = argv + optind;
	if (!*job.paths && !options.image && !job.save)
		return fputs(usage, stderr), 2;
	if (!classes_create(&error) || !(shared_heap = fallow_heap_create(&shared, &error)))
		return fprintf(stderr, "error: %s\n", error.message), 1;
	primitives_create();
	succeeded = lisp_run(options, 0, run, &job);
	free(job.source);
	return !succeeded || fflush(stdout);
}
