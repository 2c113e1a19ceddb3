/* SPDX-License-Identifier: MIT */
/* Changes published code. It does so under the lock, so that a fork copies all of a change or none. */
#include "code/patch.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/kernel/geometry.h"
#include "base/message.h"
#include "code/key.h"
#include "code/machine.h"
#include "code/scope.h"
#include "code/toggle.h"

static void patch_store(struct span to, const void *bytes)
{
	uint64_t word = 0;

	if (to.size > sizeof(word) || (to.size & (to.size - 1)) || (uintptr_t)to.start % to.size) {
		memmove(to.start, bytes, to.size);
		return;
	}
	memcpy(&word, bytes, to.size);
	if (to.size == sizeof(uint64_t))
		__atomic_store_n((uint64_t *)(void *)to.start, word, __ATOMIC_RELEASE);
	else if (to.size == sizeof(uint32_t))
		__atomic_store_n((uint32_t *)(void *)to.start, (uint32_t)word, __ATOMIC_RELEASE);
	else if (to.size == sizeof(uint16_t))
		__atomic_store_n((uint16_t *)(void *)to.start, (uint16_t)word, __ATOMIC_RELEASE);
	else
		__atomic_store_n(to.start, (char)word, __ATOMIC_RELEASE);
}

static bool patch_fits(const struct fallow_code *code, size_t offset, size_t size)
{
	return blob_is_published(blob_of(code)) && offset <= code->size &&
	       size <= code->size - offset;
}

/* A patch never waits in a draft, where a collector would neither see it nor know to drop it. */
static int patch_apply(struct fallow_code_space *space, struct span target, const void *bytes)
{
	const struct span pages = span_around(target, geometry_page());
	const int result = space->area.mode == FALLOW_CODE_MPROTECT ? toggle_open(space, pages) : 0;

	space_assert_locked(space);
	if (result)
		return result;
	if (space->area.mode == FALLOW_CODE_KEY)
		key_unlock();
	patch_store(area_writable(&space->area, target), bytes);
	machine_flush(target);
	if (space->area.mode == FALLOW_CODE_KEY)
		key_lock();
	if (space->area.mode == FALLOW_CODE_MPROTECT)
		toggle_close(pages);
	return 0;
}

int fallow_code_patch(struct fallow_code_scope *scope, const struct fallow_code *code,
		      size_t offset, const void *bytes, size_t size, struct fallow_error *error)
{
	struct fallow_code_space *space = scope->space;
	int result;

	scope_require_own(scope, __func__);
	if (blob_of(code)->space != space || !size || !patch_fits(code, offset, size))
		return error_set(
			error, -EINVAL,
			"%zu bytes at offset %zu are not part of a published block in this space",
			size, offset);
	if (space->area.mode == FALLOW_CODE_MPROTECT && !scope->is_quiescent)
		return error_set(
			error, -EBUSY,
			"in mprotect mode only a quiescent scope may patch; dual mode lets any");
	space_lock(space);
	if (space->loss)
		result = space_report_loss(space, error);
	else if ((result = patch_apply(space, (struct span){ (char *)code->start + offset, size },
				       bytes)))
		area_report_failure(error, result, "patch code");
	space_unlock(space);
	scope->has_patched |= !result;
	return result;
}

static struct span patch_word(const struct fallow_code *code, size_t offset)
{
	if (!patch_fits(code, offset, sizeof(uint64_t)))
		message_abort("a reference at offset %zu is not part of the published code at %p",
			      offset, code->start);
	return (struct span){ (char *)code->start + offset, sizeof(uint64_t) };
}

uint64_t patch_read_word(const struct fallow_code *code, size_t offset)
{
	const struct fallow_code_space *space = blob_of(code)->space;
	uint64_t word;

	fork_notice();
	if (space->loss && area_is_doubled(&space->area))
		return 0;
	memcpy(&word, patch_word(code, offset).start, sizeof(word));
	return word;
}

static void patch_insist(int result)
{
	struct fallow_error error;

	if (!result)
		return;
	area_report_failure(&error, result, "follow a moved object in code");
	message_abort("%s", error.message);
}

void patch_write_word(const struct fallow_code *code, size_t offset, uint64_t word)
{
	struct fallow_code_space *space = blob_of(code)->space;

	space_lock(space);
	patch_insist(patch_apply(space, patch_word(code, offset), &word));
	space_unlock(space);
	relaxed_store(&space->has_new_words, true);
}

void patch_publish_words(struct fallow_code_space *space)
{
	if (atomic_exchange(&space->has_new_words, false))
		patch_insist(space_synchronise());
}
