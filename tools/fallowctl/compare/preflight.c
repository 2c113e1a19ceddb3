/* SPDX-License-Identifier: MIT */
/*
 * The loader only warns about a preload that it cannot find, and says nothing about one without a
 * malloc. Either would be measured as glibc, so each subject is first tried on fallowctl itself.
 */
#include "tools/fallowctl/compare/preflight.h"

#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/launch/environment.h"
#include "uffd/mode.h"

/* The hidden subcommand by which fallowctl runs itself in a subject's environment. */
#define PREFLIGHT_SUBCOMMAND "internal-preflight"

/* The inner process's exit status. With any but the first, it has printed a reason. */
enum verdict {
	VERDICT_SERVES,
	VERDICT_NOT_LOADED = 10,
	VERDICT_NOT_SERVING,
	VERDICT_OTHER_MODE,
};

static enum verdict preflight_library(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *preloaded, *serving;
	Dl_info info;

	if (!handle) {
		/* Only a real attempt leaves the reason. */
		fputs(dlopen(library, RTLD_LAZY) ? "the loader did not preload it" : dlerror(),
		      stdout);
		return VERDICT_NOT_LOADED;
	}
	if (dlinfo(handle, RTLD_DI_LINKMAP, &preloaded) ||
	    !dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &info, &serving, RTLD_DL_LINKMAP)) {
		fputs("the loader cannot tell where malloc is", stdout);
		return VERDICT_NOT_SERVING;
	}
	if (serving != preloaded) {
		printf("%s does not serve malloc; %s does", library, info.dli_fname);
		return VERDICT_NOT_SERVING;
	}
	return VERDICT_SERVES;
}

static enum verdict preflight_mode(const char *mode)
{
	const struct mode_outlook probe = fallow_pager_probe();

	if (!strcmp(mode, fallow_pager_mode_name(probe.mode)))
		return VERDICT_SERVES;
	printf("it would run in %s mode: %s", fallow_pager_mode_name(probe.mode), probe.reason);
	return VERDICT_OTHER_MODE;
}

/* The inner process. Its arguments are the library and, if one is promised, the pager mode. */
static int preflight_main(int argc, char **argv)
{
	enum verdict verdict;

	if (argc < 2)
		command_fail(COMMAND_USAGE, "only fallowctl compare has a use for this");
	verdict = preflight_library(argv[1]);
	if (verdict == VERDICT_SERVES && argc > 2)
		verdict = preflight_mode(argv[2]);
	return (int)verdict;
}

const struct command preflight_command = { PREFLIGHT_SUBCOMMAND, preflight_main };

/* Returns the inner process's wait status. */
static int preflight_try(const struct subject *subject, char *reason, size_t size)
{
	FILE *capture = child_open_capture();
	pid_t child = child_start();
	int status;

	if (!child) {
		subject_apply(subject);
		child_capture_output(capture);
		child_discard(STDERR_FILENO);
		execl("/proc/self/exe", "fallowctl", PREFLIGHT_SUBCOMMAND, subject->library,
		      subject->pager_mode, NULL);
		_exit(COMMAND_CANNOT_EXECUTE);
	}
	status = child_wait(child, NULL);
	rewind(capture);
	reason[fread(reason, 1, size - 1, capture)] = '\0';
	fclose(capture);
	return status;
}

static bool preflight_subject(const struct subject *subject)
{
	const char *obstacle = environment_preload_obstacle(subject->library);
	char reason[2 * PATH_MAX];
	int status, verdict;

	if (obstacle)
		command_fail(EXIT_FAILURE, "%s: cannot preload %s: %s", subject->name,
			     subject->library, obstacle);
	status = preflight_try(subject, reason, sizeof(reason));
	verdict = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	if (verdict == VERDICT_SERVES)
		return true;
	if (verdict < VERDICT_NOT_LOADED || verdict > VERDICT_OTHER_MODE)
		command_fail(EXIT_FAILURE, "%s: a trivial program on %s %s", subject->name,
			     subject->library, child_describe(status));
	if (!subject->optional && verdict != VERDICT_OTHER_MODE)
		command_fail(EXIT_FAILURE, "%s: %s", subject->name, reason);

	if (verdict == VERDICT_NOT_LOADED)
		warnx("leaving out %s: %s is not installed", subject->name, subject->library);
	else
		warnx("leaving out %s: %s", subject->name, reason);
	return false;
}

void preflight_subjects(struct subject_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (preflight_subject(&list->subjects[i]))
			list->subjects[kept++] = list->subjects[i];
	}
	if (!kept)
		command_fail(EXIT_FAILURE, "none of the subjects is available");
	list->count = kept;
}
