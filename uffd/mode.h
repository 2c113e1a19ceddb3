/* SPDX-License-Identifier: MIT */
/* Chooses the population mode from the settings, the seccomp state and the kernel's answers. */
#ifndef FALLOW_UFFD_MODE_H
#define FALLOW_UFFD_MODE_H

#include <fallow/pager.h>

struct mode_choice {
	enum fallow_pager_mode mode;
	const char *reason;
};

/* The most that the calling thread may attempt. */
struct mode_choice mode_allowed(void);

/* What is left of uffd mode when setting it up has failed with @error. */
struct mode_choice mode_after_refusal(int error);

/* Whether the pager should ask for huge pages, and would get them. */
bool mode_has_huge_pages(void);

#endif
