/* SPDX-License-Identifier: MIT */
/* Writes profiles: on request, and as the process exits. */
#include "dump/write.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <fallow/profile.h>

#include "base/error.h"
#include "base/kernel/dispose.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/scratch-stack.h"
#include "dump/pprof.h"
#include "profile/sampler.h"
#include "store/sink.h"

#define STACK_SIZE (8 * MIB)

/* A semicolon would split a frame, and a line break a stack. */
static void write_folded_name(const char *name, char after, FILE *file)
{
	for (; *name; name++)
		(void)putc(*name == ';' ? ',' : (unsigned char)*name < ' ' ? '?' : *name, file);
	(void)putc(after, file);
}

static void write_folded(const struct profile *profile, FILE *file)
{
	for (size_t i = 0; i < profile->sites.count; i++) {
		const struct entry *site = (const struct entry *)profile->sites.words[i];

		if (site->site.live.bytes <= 0)
			continue;
		for (size_t depth = site_frame_count(site); --depth;) {
			const struct location *location =
				profile_location(profile, site_frames(site)[depth]);

			for (size_t line = location->line_count; line--;)
				write_folded_name(profile_text(profile, location->lines[line].name),
						  depth > 1 || line ? ';' : ' ', file);
		}
		(void)fprintf(file, "%ld\n", site->site.live.bytes);
	}
}

static int write_profile(struct profile *profile, const char *path,
			 enum fallow_profile_format format, struct fallow_error *error)
{
	struct sink sink;
	int result = format == FALLOW_PROFILE_PPROF ? pprof_load(error) : 0;

	if (result || (result = sink_open(&sink, path, error)))
		return result;
	if (format == FALLOW_PROFILE_PPROF)
		result = pprof_write(profile, sink.file);
	else
		write_folded(profile, sink.file);
	return sink_close(&sink, result, error);
}

int fallow_profile_write(pid_t pid, const char *path, enum fallow_profile_format format,
			 struct fallow_error *error)
{
	struct profile *profile;
	bool was_paused;
	int result;

	if ((unsigned int)format > FALLOW_PROFILE_FOLDED)
		return error_set(error, -EINVAL, "the profile format %d is not known", format);
	was_paused = sampler_set_paused(true);
	profile = calloc(1, sizeof(*profile));
	result = profile ? profile_open(profile, pid, error) :
			   error_set(error, -ENOMEM, "no memory for a profile");
	if (profile && !result)
		result = write_profile(profile, path, format, error);
	if (profile)
		profile_close(profile);
	free(profile);
	sampler_set_paused(was_paused);
	return result;
}

/* The process that could not write a profile that FALLOW_PROFILE_REQUIRED insists on. */
static _Atomic pid_t failed_in;

static void write_as_asked(void)
{
	const bool is_owner =
		settings.profile_pid ? settings.profile_pid == getpid() : !fork_generation();
	struct fallow_error error = { .message = "its path is too long" };
	char path[PATH_MAX];
	int result = filename_expand(&settings.profile, FILENAME_OWNED, path);
	struct stat file;

	/* Any number of processes may share a device such as /dev/null. */
	if (!result && !is_owner && (stat(path, &file) || !S_ISCHR(file.st_mode)))
		result = filename_expand(&settings.profile, FILENAME_BORROWED, path);
	if (!result && !fallow_profile_write(0, path, settings.profile_format, &error))
		return;
	message_warn("FALLOW_PROFILE: %s", error.message);
	if (is_owner && settings.profile_required)
		failed_in = getpid();
}

/* Under a new filter even a warning might kill the process. */
static void write_if_safe(UNUSED void *unused)
{
	static _Atomic pid_t written_by;

	/* The child of a vfork or a raw fork may have locks held by threads that it lacks. */
	if (seccomp_has_arrived() || !fork_is_known_to_libc() ||
	    atomic_exchange(&written_by, getpid()) == getpid())
		return;
	if (sampler_was_interrupted())
		message_warn(
			"no profile is written: the process is exiting from a signal that interrupted Fallow");
	else
		write_as_asked();
}

/* The exiting thread or coroutine may have next to no stack left, and elfutils needs a large one. */
static void write_at_exit(void)
{
	struct span stack = { .size = STACK_SIZE };

	if (!sampler_is_on())
		return;
	if (sys_map(&stack, SYS_PLACE_ANYWHERE)) {
		if (!seccomp_has_tightened())
			message_warn("no profile is written: there is no memory to write it");
		return;
	}
	scratch_stack_call(NULL, write_if_safe, span_end(stack));
	dispose(stack);
}

int fallow_sampler_exit(int status)
{
	write_at_exit();
	return !status && failed_in && failed_in == getpid() ? EXIT_FAILURE : status;
}

/* In glibc a nested exit() goes on with the handlers that are left, and flushes the streams. */
static void write_amend_status(int status, UNUSED void *unused)
{
	if (!status)
		exit(EXIT_FAILURE);
}

/* A destructor is not told the status, but a handler that it registers is. */
__attribute__((destructor(101))) static void write_finish(void)
{
	if (fallow_sampler_exit(EXIT_SUCCESS) && !loader_is_unloading())
		on_exit(write_amend_status, NULL);
}
