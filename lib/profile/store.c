/* SPDX-License-Identifier: MIT */
/* Interns entries and keeps the sites' accounts. It runs inside malloc, and maps its own memory. */
#include "profile/store.h"

#include <string.h>

#include "base/data/table.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "profile/mirror.h"

#define FIRST_SIZE (256 * KIB)
#define NAME_KEPT 1023

int profile_store_open(uint64_t interval)
{
	struct span mapping = { .size = FIRST_SIZE };
	const int result = sys_map(&mapping, SYS_PLACE_ANYWHERE);

	lock_assert_held(&profile_store.lock);
	ASSERT(interval && !profile_store.interval);
	if (result)
		return result;
	profile_store.mapping = mapping;
	profile_store.used = PROFILE_STORE_FIRST;
	profile_store.began_at = clock_now();
	profile_store.live_bytes = profile_store.peak_bytes = 0;
	profile_store.lost_samples = profile_store.next_moment_at = 0;
	profile_store.moment_count = profile_store.thinnings = 0;
	profile_store.openings++;
	profile_store.interval = interval;
	return 0;
}

void profile_store_close(void)
{
	lock_assert_held(&profile_store.lock);
	if (atomic_exchange(&profile_store.interval, 0))
		sys_unmap(profile_store.mapping);
}

/* Turns an offset into an id, and back. An id is odd, and differs from one opening to the next. */
static uint32_t profile_store_scramble(uint32_t number)
{
	return number ^ ((uint32_t)table_mix(profile_store.openings) | 1);
}

/* Copies: after mremap(), a fork that did not wait could find the new address not yet stored. */
static int profile_store_grow(void)
{
	const struct span old = profile_store.mapping;
	struct span grown = { .size = 2 * old.size };
	const int result =
		old.size == PROFILE_STORE_SIZE_MAX ? -ENOMEM : sys_map(&grown, SYS_PLACE_ANYWHERE);

	if (result)
		return result;
	memcpy(grown.start, old.start, profile_store.used);
	__atomic_store_n(&profile_store.mapping.start, grown.start, __ATOMIC_RELEASE);
	__atomic_store_n(&profile_store.mapping.size, grown.size, __ATOMIC_RELEASE);
	sys_unmap(old);
	return 0;
}

/* A zeroed entry just past the others, for profile_store_keep() to look up and perhaps add. */
static struct entry *profile_store_draft(enum entry_kind kind, size_t key_size)
{
	struct entry *draft;

	lock_assert_held(&profile_store.lock);
	ASSERT(key_size <= UINT16_MAX);
	if (!profile_store.interval ||
	    (profile_store.used + entry_size(key_size) > profile_store.mapping.size &&
	     profile_store_grow()))
		return NULL;
	draft = memset(profile_store_entry(&profile_store, (uint32_t)profile_store.used), 0,
		       entry_size(key_size));
	draft->kind = kind;
	draft->key_size = (uint16_t)key_size;
	return draft;
}

static uint32_t profile_store_keep(struct entry *draft)
{
	const uint32_t end = (uint32_t)profile_store.used;
	uint64_t hash = 0;
	uint32_t *bucket;

	for (size_t at = 0; at < draft->key_size; at += sizeof(uint64_t))
		hash = hash * 31 + table_mix(*(const uint64_t *)(const void *)(draft->key + at));
	bucket = (uint32_t *)(void *)profile_store.mapping.start +
		 table_mix(hash) % PROFILE_STORE_BUCKETS;
	for (uint32_t offset = *bucket; offset;
	     offset = profile_store_entry(&profile_store, offset)->next) {
		const struct entry *entry = profile_store_entry(&profile_store, offset);

		if (entry->kind == draft->kind && entry->key_size == draft->key_size &&
		    memcmp(entry->key, draft->key, draft->key_size) == 0)
			return offset;
	}
	draft->next = *bucket;
	draft->id = profile_store_scramble(end);
	/* Another process must see the entry before the size, and a child the size before the link. */
	__atomic_store_n(&profile_store.used, end + entry_size(draft->key_size), __ATOMIC_RELEASE);
	__atomic_store_n(bucket, end, __ATOMIC_RELEASE);
	mirror_update((struct span){ (char *)draft, entry_size(draft->key_size) });
	return end;
}

uint32_t profile_store_intern(enum entry_kind kind, struct span head, struct span tail)
{
	struct entry *draft = profile_store_draft(kind, head.size + tail.size);

	if (!draft)
		return 0;
	memcpy(mempcpy(draft->key, head.start, head.size), tail.start, tail.size);
	return profile_store_keep(draft);
}

uint32_t profile_store_intern_name(const char *name, const char *file)
{
	const size_t name_size = strnlen(name, NAME_KEPT), file_size = strnlen(file, NAME_KEPT);
	struct entry *draft = profile_store_draft(ENTRY_NAME, name_size + file_size + 2);

	if (!draft)
		return 0;
	memcpy(draft->key, name, name_size);
	memcpy(draft->key + name_size + 1, file, file_size);
	return profile_store_keep(draft);
}

struct site *profile_store_find_site(uint32_t id)
{
	const uint32_t offset = profile_store_scramble(id);
	struct entry *entry;

	lock_assert_held(&profile_store.lock);
	if (!profile_store.interval || offset < PROFILE_STORE_FIRST ||
	    offset + sizeof(*entry) > profile_store.used || offset % _Alignof(struct entry))
		return NULL;
	entry = profile_store_entry(&profile_store, offset);
	return entry->id == id && entry->kind == ENTRY_SITE ? &entry->site : NULL;
}

void profile_store_count(struct site *site, struct amount change)
{
	lock_assert_held(&profile_store.lock);
	site->bytes_at_peak = site_peak_bytes(&profile_store, site);
	site->peaks = profile_store.peaks;
	site->live.objects += change.objects;
	site->live.bytes += change.bytes;
	profile_store.live_bytes += change.bytes;
	if (change.bytes > 0) {
		site->allocated.objects += change.objects;
		site->allocated.bytes += change.bytes;
	}
	if (profile_store.live_bytes > profile_store.peak_bytes) {
		profile_store.peak_bytes = profile_store.live_bytes;
		profile_store.peaks++;
	}
	mirror_update(SPAN_OF(site));
}
