/* SPDX-License-Identifier: MIT */
/* Checks a copy of a profile store, and resolves each distinct frame once. */
#include "dump/profile.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "dump/copy.h"
#include "dump/inspect.h"
#include "dump/symbols.h"
#include "profile/timeline.h"

size_t profile_string(struct profile *profile, const char *text)
{
	struct table_entry *slot;
	uint64_t hash = 0;
	char *copy = NULL;

	for (const char *next = text; *next; next++)
		hash = table_mix(hash + (unsigned char)*next);
	while ((slot = table_find(&profile->string_ids, hash |= 1))) {
		if (strcmp(profile_text(profile, slot->value), text) == 0)
			return slot->value;
		hash += 2;
	}
	if (vector_reserve(&profile->strings, 1) && (copy = strdup(text)) &&
	    (slot = table_add(&profile->string_ids, hash))) {
		slot->value = profile->strings.count;
		profile->strings.words[profile->strings.count++] = (uintptr_t)copy;
		return slot->value;
	}
	free(copy);
	profile->result = -ENOMEM;
	return 0;
}

const struct entry *profile_entry(const struct profile *profile, uint32_t offset,
				  enum entry_kind kind)
{
	const size_t room = size_excess(profile->profile_store.used, offset);
	const struct entry *entry;

	if (offset < PROFILE_STORE_FIRST || offset % _Alignof(struct entry) ||
	    room < sizeof(*entry))
		return NULL;
	entry = profile_store_entry(&profile->profile_store, offset);
	return entry->kind == kind && entry_size(entry->key_size) <= room ? entry : NULL;
}

const char *profile_name(const struct profile *profile, uint32_t offset)
{
	const struct entry *entry = profile_entry(profile, offset, ENTRY_NAME);

	return entry ? entry->key : "";
}

static uintptr_t frame_key(struct frame frame)
{
	return (uintptr_t)frame.entry << 32 | frame.place | UINT64_C(1) << 63;
}

const struct location *profile_location(const struct profile *profile, struct frame frame)
{
	return (const struct location *)table_find(&profile->locations, frame_key(frame))->value;
}

static void profile_add_line(const struct source_line *found, void *data)
{
	struct profile *profile = data;
	struct location *location = profile->resolving;
	struct line *lines =
		reallocarray(location->lines, location->line_count + 1, sizeof(*lines));

	if (!lines) {
		profile->result = -ENOMEM;
		return;
	}
	location->lines = lines;
	lines[location->line_count++] =
		(struct line){ profile_string(profile, found->name),
			       profile_string(profile, found->linkage_name),
			       profile_string(profile, found->file), found->line };
}

/* A file that has been replaced since the process loaded it would give the wrong names. */
static struct symbols *profile_open_module(const struct profile *profile,
					   const struct module *module)
{
	const char *path = profile_name(profile, module->path);
	/* A host that writes its own profile must not be made to use the network. */
	const enum symbols_search search = profile->needs_no_lines ? SYMBOLS_WITHOUT_LINES :
					   profile->process.pid == getpid() ? SYMBOLS_BY_BUILD_ID :
									      SYMBOLS_ANYWHERE;
	struct symbols *symbols = NULL;
	char *inside = NULL;

	/* Under a filter the process could not find out its own program's path. */
	if (asprintf(&inside, "/proc/%d/%s%s", (int)profile->process.reader,
		     path[0] ? "root" : "exe", path) < 0)
		return NULL;
	for (size_t i = 0; !symbols && i < 2; i++, path = inside) {
		struct stat status;

		if (!stat(path, &status) && S_ISREG(status.st_mode) &&
		    (!module->inode ||
		     (status.st_ino == module->inode && status.st_mtime == module->modified)))
			symbols = symbols_open(path, search);
	}
	free(inside);
	return symbols;
}

/* A perf map may yet have a better name. */
static void profile_add_nameless(struct profile *profile, const char *name)
{
	profile_add_line(&(struct source_line){ name, name, "", 0 }, profile);
	if (!vector_push(&profile->nameless, (uintptr_t)profile->resolving))
		profile->result = -ENOMEM;
}

static void profile_resolve_native(struct profile *profile, struct frame frame,
				   const struct module *module)
{
	struct table_entry *known = table_find(&profile->modules, frame.entry);
	char name[NAME_MAX + 16];

	if (!known && (known = table_add(&profile->modules, frame.entry)))
		known->value = (uintptr_t)profile_open_module(profile, module);
	if (!known)
		profile->result = -ENOMEM;
	if (known && known->value &&
	    symbols_find((struct symbols *)known->value, frame.place, profile_add_line, profile))
		return;
	(void)snprintf(name, sizeof(name), "%.*s+%#x", NAME_MAX,
		       basename(profile_name(profile, module->path)), frame.place);
	profile_add_nameless(profile, name);
}

static void profile_resolve_frame(struct profile *profile, struct frame frame)
{
	const struct entry *module = profile_entry(profile, frame.entry, ENTRY_MODULE);
	const struct entry *code = profile_entry(profile, frame.entry, ENTRY_CODE);
	const struct entry *named = profile_entry(profile, frame.entry, ENTRY_NAME);
	struct table_entry *slot = table_add(&profile->locations, frame_key(frame));
	const char *name = named ? named->key : "[unknown]";
	const char *file = named ? name + strlen(name) + 1 : "";

	if (slot && slot->value)
		return;
	profile->resolving = slot ? calloc(1, sizeof(struct location)) : NULL;
	if (!profile->resolving) {
		profile->result = -ENOMEM;
		return;
	}
	slot->value = (uintptr_t)profile->resolving;
	*profile->resolving = (struct location){ .id = profile->locations.count, .frame = frame };
	if (module || code)
		profile->resolving->address = entry_address(module ? module : code) + frame.place;
	if (module)
		profile_resolve_native(profile, frame, &module->module);
	else if (code)
		profile_add_nameless(profile, "[generated code]");
	else
		profile_add_line(&(struct source_line){ name, name, file, frame.place }, profile);
}

static void profile_resolve_all(struct profile *profile)
{
	const struct profile_store *store = &profile->profile_store;

	for (size_t offset = PROFILE_STORE_FIRST;
	     !profile->result && offset + sizeof(struct entry) <= store->used;
	     offset += entry_size(profile_store_entry(store, (uint32_t)offset)->key_size)) {
		const struct entry *site = profile_entry(profile, (uint32_t)offset, ENTRY_SITE);

		if (!site || !site_frame_count(site) || site->site.allocated.bytes <= 0 ||
		    (profile->window && site_head(site)->window != profile->window))
			continue;
		if (!vector_push(&profile->sites, (uintptr_t)site))
			profile->result = -ENOMEM;
		for (size_t i = 0; !profile->result && i < site_frame_count(site); i++)
			profile_resolve_frame(profile, site_frames(site)[i]);
	}
}

static struct location *profile_nameless(const struct profile *profile, size_t index)
{
	return (struct location *)profile->nameless.words[index];
}

static int location_compare(const void *a, const void *b)
{
	const uintptr_t left = (*(struct location *const *)a)->address,
			right = (*(struct location *const *)b)->address;

	return (left > right) - (left < right);
}

static void profile_name_code(struct span code, const char *name, void *data)
{
	struct profile *profile = data;
	size_t first = 0;

	for (size_t end = profile->nameless.count; first < end;) {
		const size_t middle = (first + end) / 2;

		if (profile_nameless(profile, middle)->address < (uintptr_t)code.start)
			first = middle + 1;
		else
			end = middle;
	}
	for (; first < profile->nameless.count &&
	       span_contains(code, (void *)profile_nameless(profile, first)->address);
	     first++) {
		struct line *line = profile_nameless(profile, first)->lines;

		line->name = line->linkage_name = profile_string(profile, name);
	}
}

int profile_resolve(struct profile *profile, struct fallow_error *error)
{
	const int result = symbols_load(error);

	if (result)
		return result;
	profile_resolve_all(profile);
	if (!profile->result && profile->nameless.count) {
		qsort(profile->nameless.words, profile->nameless.count, sizeof(uintptr_t),
		      location_compare);
		perf_maps_visit(&profile->perf_maps, profile_name_code, profile);
	}
	return profile->result ? error_set(error, -ENOMEM, "no memory to resolve a profile") : 0;
}

static void profile_add_usage(const struct fallow_usage *usage, void *data)
{
	struct profile *profile = data;
	const size_t name = profile_string(profile, usage->name);

	if (usage->kind == FALLOW_USAGE_NODE || profile->result)
		return;
	ASSERT(profile->usage_count < PROFILE_USAGES_MAX);
	profile->usages[profile->usage_count] = *usage;
	profile->usages[profile->usage_count++].name = profile_text(profile, name);
}

static int profile_inspect(struct profile *profile)
{
	struct inspection *found = malloc(sizeof(*found));
	const int result = found ? inspection_take(found, &profile->process) : -ENOMEM;

	profile_string(profile, "");
	if (!result)
		profile->now = timeline_moment(&profile->profile_store, &found->counters,
					       found->sizes.resident);
	if (!result && !found->usage_result)
		inspection_list(found, &(struct listing){ profile_add_usage, profile });
	free(found);
	return result;
}

/* Puts spaces between the @size bytes of arguments that the command has been filled with. */
static void profile_join_command(struct profile *profile, ssize_t size)
{
	while (size > 0 && !profile->command[size - 1])
		size--;
	for (ssize_t i = 0; i < size; i++) {
		if (!profile->command[i])
			profile->command[i] = ' ';
	}
}

static void profile_read_command(struct profile *profile)
{
	const int file = process_open_file(&profile->process, "cmdline");
	const ssize_t size = file < 0 ? 0 : read(file, profile->command, PROFILE_COMMAND_MAX - 1);

	io_close(file);
	profile_join_command(profile, size);
}

/* A process that has not taken a slow path since it was asked has nothing in the window. */
static int profile_copy(struct profile *profile, struct window window)
{
	struct profile_store *store = &profile->profile_store;
	const int result = copy_profile_store(store, &profile->process);

	if (!window.id)
		return result || store->is_lasting ? result : -ENODATA;
	if (result != -ENODATA && (result || store->window == window.id))
		return result;
	copy_free(store);
	*store = (struct profile_store){ .interval = window.interval, .began_at = clock_now() };
	return 0;
}

int profile_open(struct profile *profile, pid_t pid, struct window window,
		 struct fallow_error *error)
{
	int result = process_open(&profile->process, pid, error);

	if (result)
		return result;
	profile->window = window.id;
	profile_read_command(profile);
	result = profile_copy(profile, window);
	if (result == -ENODATA)
		result = error_set(
			error, result,
			"process %d is not sampling: start it with FALLOW_PROFILE set, or "
			"sample it for a while with fallowctl profile --for",
			(int)profile->process.pid);
	else if (result || (result = profile_inspect(profile)))
		result = process_blame(&profile->process, result, error);
	else
		perf_maps_open(&profile->perf_maps, &profile->process);
	process_close(&profile->process);
	return result;
}

int profile_take_mirror(struct profile *profile, pid_t pid, struct mirror_view mirror)
{
	struct profile_store *store = &profile->profile_store;
	int result;

	if (!profile->process.pid) {
		profile->process = (struct process){ .pid = pid, .reader = pid, .memory = -EBADF };
		memcpy(profile->command, mirror.head->arguments, PROFILE_COMMAND_MAX - 1);
		profile_join_command(profile, PROFILE_COMMAND_MAX - 1);
		profile_string(profile, "");
	}
	copy_free(store);
	if ((result = copy_from_mirror(store, mirror)))
		return result;
	if (store->moment_count && store->moments[store->moment_count - 1].time > profile->now.time)
		profile->now = store->moments[store->moment_count - 1];
	profile->now.live_bytes = (uint64_t)store->live_bytes;
	return 0;
}

void profile_close(struct profile *profile)
{
	table_for_each(slot, &profile->locations) {
		if (slot->value)
			free(((struct location *)slot->value)->lines);
		free((void *)slot->value);
	}
	table_for_each(slot, &profile->modules)
		symbols_close((struct symbols *)slot->value);
	for (size_t i = 0; i < profile->strings.count; i++)
		free((void *)profile->strings.words[i]);
	table_free(&profile->locations);
	table_free(&profile->modules);
	table_free(&profile->string_ids);
	vector_free(&profile->strings);
	vector_free(&profile->sites);
	vector_free(&profile->nameless);
	perf_maps_close(&profile->perf_maps);
	copy_free(&profile->profile_store);
}
