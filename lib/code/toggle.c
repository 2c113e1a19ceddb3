/* SPDX-License-Identifier: MIT */
/*
 * A fresh page arrives by UFFDIO_COPY where that is allowed, through a userfaultfd called the copier.
 * Such a page is never writable, and needs no TLB shootdown. Any other write changes the protection.
 */
#include "code/toggle.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "code/machine.h"
#include "uffd/uffd.h"

#define RUNNABLE (PROT_READ | PROT_EXEC)
#define WRITABLE (PROT_READ | PROT_WRITE)

void toggle_forget_copier(struct fallow_code_space *space)
{
	guarded_fd_close(&space->copier);
	space->copier_state = COPIER_UNTRIED;
}

static struct uffd toggle_copier(const struct fallow_code_space *space)
{
	return (struct uffd){ .fd = space->copier.number };
}

void toggle_drop_copier(struct fallow_code_space *space)
{
	const struct uffd uffd = toggle_copier(space);

	if (guarded_fd_is_intact(&space->copier))
		uffd_unregister(&uffd, space->area.span);
	guarded_fd_close(&space->copier);
	space->copier_state = COPIER_ABSENT;
}

static bool toggle_has_copier(struct fallow_code_space *space)
{
	struct uffd uffd;

	if (space->copier_state == COPIER_ABSENT)
		return false;
	if (space->copier_state == COPIER_OPEN && guarded_fd_is_intact(&space->copier))
		return true;
	if (uffd_is_allowed() && !uffd_open(&uffd, UFFD_UNATTENDED) &&
	    !guarded_fd_adopt(&space->copier, uffd.fd)) {
		uffd = toggle_copier(space);
		space->copier_state = COPIER_OPEN;
		space->was_registered = true;
		if (!uffd_register(&uffd, space->area.span))
			return true;
	}
	toggle_drop_copier(space);
	return false;
}

/* Populates the pages first: writing a missing, registered page would raise SIGBUS. */
static int toggle_make_writable(struct fallow_code_space *space, struct span pages)
{
	int result = sys_protect(pages, WRITABLE);

	if (result)
		return result;
	space->stats.toggles++;
	if (!space->was_registered)
		return 0;
	result = sys_advise(pages, MADV_POPULATE_WRITE);
	return result == -EINVAL ? 0 : result;
}

/* A new executable mapping is allowed even where adding PROT_EXEC to an old one is not. */
static void toggle_discard(struct span pages)
{
	sys_map_as(&pages, SYS_PLACE_OVER, RUNNABLE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}

int toggle_supply(struct fallow_code_space *space, struct span code, char *image)
{
	struct span pages = span_around(code, geometry_page());
	int result;

	space_assert_locked(space);
	ASSERT(pages.start == code.start);
	if (toggle_has_copier(space)) {
		const struct uffd uffd = toggle_copier(space);
		size_t done;

		machine_fill_with_traps(span_between(image + code.size, image + pages.size));
		result = uffd_copy(&uffd, pages, image, &done);
		space->stats.copied_bytes += done;
		if (!result)
			return 0;
		toggle_drop_copier(space);
	}
	result = toggle_make_writable(space, pages);
	/* The host has closed the copier, and a child's copy of that fd keeps the registration alive. */
	if (result == -EFAULT)
		result = sys_map(&pages, SYS_PLACE_OVER);
	if (!result) {
		memcpy(code.start, image, code.size);
		machine_fill_with_traps(span_between(span_end(code), span_end(pages)));
		result = sys_protect(pages, RUNNABLE);
	}
	if (result && sys_protect(pages, RUNNABLE))
		toggle_discard(pages);
	return result;
}

/* The map has only a hole's ends. That is enough: a hole with neither end in @pages leaves no code. */
static void toggle_fill_holes(const struct fallow_code_space *space, struct span pages)
{
	for (char *at = pages.start; at < span_end(pages);) {
		const struct blob *blob = blobs_at(&space->blobs, at);
		const struct span part =
			blob ? span_common(blob_span(blob), pages) : (struct span){ at, GRANULE };

		if (blob && relaxed_load(&blob->state) == BLOB_HOLE) {
			machine_fill_with_traps(part);
			machine_flush(part);
		}
		at = span_end(part);
	}
}

int toggle_open(struct fallow_code_space *space, struct span pages)
{
	/* A policy may have arrived that would never let the pages be executable again. */
	int result = area_may_not_gain_execution() ? -EACCES : sys_protect(pages, RUNNABLE);

	space_assert_locked(space);
	ASSERT(space->area.mode == FALLOW_CODE_MPROTECT);
	if (result)
		return result;
	result = toggle_make_writable(space, pages);
	if (result)
		toggle_close(pages);
	else
		toggle_fill_holes(space, pages);
	return result;
}

void toggle_close(struct span pages)
{
	/* Not through sys_protect(): this only merges mappings, and is spared injected failures. */
	const int result = (int)sys_call(SYS_mprotect, pages.start, pages.size, RUNNABLE);

	if (result)
		message_abort("cannot make the code at %p executable again: %s",
			      (void *)pages.start, message_error(result));
}

void toggle_wipe(struct fallow_code_space *space, struct span pages)
{
	if (toggle_open(space, pages))
		return;
	machine_fill_with_traps(pages);
	toggle_close(pages);
	machine_flush(pages);
}
