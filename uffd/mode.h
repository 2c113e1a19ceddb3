/* SPDX-License-Identifier: MIT */
/* Chooses the population mode from the settings, the seccomp state and the kernel's answers. */
#ifndef FALLOW_UFFD_MODE_H
#define FALLOW_UFFD_MODE_H

#include <stdbool.h>
#include <stddef.h>

#include <fallow/pager.h>

#include "base/compiler.h"

struct mode_choice {
	enum fallow_pager_mode mode;
	const char *reason;
};

#define MODE_TURNED_OFF ((struct mode_choice){ FALLOW_PAGER_OFF, "FALLOW_PAGER is off" })

/*
 * The best mode that the settings allow the calling thread. Those that need a userfaultfd are offered to
 * @set_up in turn, which returns 0 or a negative errno.
 */
struct mode_choice mode_choose(int (*set_up)(enum fallow_pager_mode mode));

/*
 * Says, once, which settings cannot be honoured. It comes with the first use of the library and
 * not with its loading, or a launcher that links it would say everything a second time.
 */
PRIVATE_API void fallow_announce(void);

/* Whether the pager should ask for huge pages, and would get them. */
bool mode_has_huge_pages(void);

/**
 * struct mode_outlook - What the pager would get if it started now.
 * @mode: The mode it would run in.
 * @reason: Why, as a static phrase.
 * @huge_page_size: Bytes in the huge pages it would use; 0 if the kernel, PR_SET_THP_DISABLE or
 *	FALLOW_HUGE_PAGES rules them out.
 * @uffd_error: The errno with which a userfaultfd that can move pages was refused; 0 if one was
 *	granted, or if the settings or a filter rule out asking.
 * @faults_error: Likewise for one that is told of the kernel's own faults.
 * @can_move: Whether the first was granted.
 * @seccomp: Whether a seccomp filter binds the calling thread.
 */
struct mode_outlook {
	enum fallow_pager_mode mode;
	const char *reason;
	size_t huge_page_size;
	int uffd_error;
	int faults_error;
	bool can_move;
	bool seccomp;
};

/* Starts no thread and keeps no fd open. */
PRIVATE_API struct mode_outlook fallow_pager_probe(void);

#endif
