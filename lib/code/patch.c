/* SPDX-License-Identifier: MIT */
/* Changes published code. It does so under the lock, so that a fork copies all of a change or none. */
#include "code/patch.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/geometry.h"
#include "base/message.h"
#include "code/draft.h"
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
	return block_is_published(block_of(code)) && offset <= code->size &&
	       size <= code->size - offset;
}

static int patch_draft(struct fallow_code_scope *scope, struct span target, const void *bytes,
		       struct fallow_error *error)
{
	char *draft;

	if (!scope->is_quiescent)
		return error_set(
			error, -EBUSY,
			"in mprotect mode only a quiescent scope may patch; dual mode lets any");
	draft = draft_add_change(scope, target);
	if (!draft)
		return error_set(error, -ENOMEM, "no memory for a patch of %zu bytes", target.size);
	memcpy(draft, bytes, target.size);
	return 0;
}

int fallow_code_patch(struct fallow_code_scope *scope, const struct fallow_code *code,
		      size_t offset, const void *bytes, size_t size, struct fallow_error *error)
{
	struct fallow_code_space *space = scope->space;
	struct span target;
	int result = 0;

	scope_require_own(scope, __func__);
	if (block_of(code)->space != space || !size || !patch_fits(code, offset, size))
		return error_set(
			error, -EINVAL,
			"%zu bytes at offset %zu are not part of a published block in this space",
			size, offset);
	target = (struct span){ (char *)code->start + offset, size };
	space_lock(space);
	if (space->loss) {
		result = space_report_loss(space, error);
	} else if (space->area.mode == FALLOW_CODE_MPROTECT) {
		result = patch_draft(scope, target, bytes, error);
	} else {
		patch_store(area_writable(&space->area, target), bytes);
		machine_flush(target);
	}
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
	uint64_t word;

	if (block_of(code)->space->area.mode == FALLOW_CODE_KEY)
		fallow_code_allow_reads();
	memcpy(&word, patch_word(code, offset).start, sizeof(word));
	return word;
}

void patch_write_word(const struct fallow_code *code, size_t offset, uint64_t word)
{
	struct fallow_code_space *space = block_of(code)->space;
	const struct span target = patch_word(code, offset);
	const struct span pages = span_around(target, geometry_page());
	struct fallow_error error;
	int result = 0;

	space_lock(space);
	if (space->area.mode == FALLOW_CODE_KEY)
		key_unlock();
	if (space->area.mode == FALLOW_CODE_MPROTECT)
		result = toggle_open(space, pages);
	if (!result) {
		patch_store(area_writable(&space->area, target), &word);
		machine_flush(target);
	}
	if (space->area.mode == FALLOW_CODE_MPROTECT && !result)
		toggle_close(pages);
	if (space->area.mode == FALLOW_CODE_KEY)
		key_lock();
	space_unlock(space);
	if (result || (result = space_synchronise())) {
		area_blame(&error, result, "follow a moved object in code");
		message_abort("%s", error.message);
	}
}
