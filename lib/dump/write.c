/* SPDX-License-Identifier: MIT */
/* Writes a profile in either format. */
#include "dump/write.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "dump/pprof.h"
#include "profile/sampler.h"
#include "store/sink.h"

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
		for (size_t depth = site_frame_count(site); depth--;) {
			const struct location *location =
				profile_location(profile, site_frames(site)[depth]);

			for (size_t line = location->line_count; line--;)
				write_folded_name(profile_text(profile, location->lines[line].name),
						  depth || line ? ';' : ' ', file);
		}
		(void)fprintf(file, "%ld\n", site->site.live.bytes);
	}
}

int fallow_profile_copy_take(struct profile **copy, pid_t pid, struct window window,
			     struct fallow_error *error)
{
	struct profile *profile = calloc(1, sizeof(*profile));
	const int result = profile ? profile_open(profile, pid, window, error) :
				     error_set(error, -ENOMEM, "no memory for a profile");

	*copy = result ? NULL : profile;
	if (result)
		fallow_profile_copy_free(profile);
	return result;
}

int fallow_profile_copy_catch_up(struct profile **copy, pid_t pid, struct mirror_view mirror)
{
	int result;

	if (*copy && mirror.head->is_stale)
		return 0;
	if (!*copy)
		*copy = calloc(1, sizeof(**copy));
	result = *copy ? profile_take_mirror(*copy, pid, mirror) : -ENOMEM;
	if (result) {
		fallow_profile_copy_free(*copy);
		*copy = NULL;
	}
	return result;
}

int fallow_profile_copy_save(struct profile *copy, const struct profile_destination *to,
			     struct fallow_error *error)
{
	struct sink sink;
	int result;

	copy->needs_no_lines = to->is_hasty;
	result = profile_resolve(copy, error);
	if (result || (to->format == FALLOW_PROFILE_PPROF && (result = pprof_load(error))) ||
	    (result = sink_open(&sink, to->path, error)))
		return result;
	if (to->format == FALLOW_PROFILE_PPROF)
		result = pprof_write(copy, sink.file);
	else
		write_folded(copy, sink.file);
	sink.output.is_wanted = to->is_wanted;
	sink.output.data = to->data;
	return sink_close(&sink, result, error);
}

void fallow_profile_copy_free(struct profile *copy)
{
	if (copy)
		profile_close(copy);
	free(copy);
}

int fallow_profile_write(pid_t pid, const char *path, enum fallow_profile_format format,
			 struct fallow_error *error)
{
	const struct profile_destination to = { .path = path, .format = format };
	struct profile *copy;
	bool was_paused;
	int result;

	if ((unsigned int)format > FALLOW_PROFILE_FOLDED)
		return error_set(error, -EINVAL, "the profile format %d is not known", format);
	was_paused = sampler_set_paused(true);
	result = fallow_profile_copy_take(&copy, pid, (struct window){ 0 }, error);
	if (copy)
		result = fallow_profile_copy_save(copy, &to, error);
	fallow_profile_copy_free(copy);
	sampler_set_paused(was_paused);
	return result;
}
