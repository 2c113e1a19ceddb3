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
	const enum symbols_search search =
		profile->process.pid == getpid() ? SYMBOLS_BY_BUILD_ID : SYMBOLS_ANYWHERE;
	struct symbols *symbols = NULL;
	char *inside = NULL;

	if (asprintf(&inside, "/proc/%d/root%s", (int)profile->process.reader, path) < 0)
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
	profile_add_line(&(struct source_line){ name, name, "", 0 }, profile);
}

static void profile_resolve(struct profile *profile, struct frame frame)
{
	const struct entry *module = profile_entry(profile, frame.entry, ENTRY_MODULE);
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
	if (module)
		profile_resolve_native(profile, frame, &module->module);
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

		if (!site || site_frame_count(site) < 2 || site->site.allocated.bytes <= 0)
			continue;
		if (!vector_push(&profile->sites, (uintptr_t)site))
			profile->result = -ENOMEM;
		for (size_t i = 1; !profile->result && i < site_frame_count(site); i++)
			profile_resolve(profile, site_frames(site)[i]);
	}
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

int profile_open(struct profile *profile, pid_t pid, struct fallow_error *error)
{
	int result = process_open(&profile->process, pid, error);

	if (result)
		return result;
	result = copy_profile_store(&profile->profile_store, &profile->process);
	if (result == -ENODATA)
		return error_set(error, result,
				 "process %d is not sampling: start it with FALLOW_PROFILE set, or "
				 "by fallowctl profile",
				 (int)profile->process.pid);
	if (result || (result = profile_inspect(profile)))
		return process_blame(&profile->process, result, error);
	result = symbols_load(error);
	if (result)
		return result;
	profile_resolve_all(profile);
	return profile->result ? error_set(error, -ENOMEM, "no memory to resolve a profile") : 0;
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
	copy_free(&profile->profile_store);
	process_close(&profile->process);
}
