/* SPDX-License-Identifier: MIT */
/* The ways in which pages can arrive. */
#ifndef FALLOW_PAGER_H
#define FALLOW_PAGER_H

#include <fallow/api.h>

/**
 * enum fallow_pager_mode - How fresh memory is populated.
 * @FALLOW_PAGER_OFF: By the kernel's page faults. Fallow runs no thread.
 * @FALLOW_PAGER_THREAD: By the pager, ahead of use, through MADV_POPULATE_WRITE.
 * @FALLOW_PAGER_UFFD: By the pager, ahead of use, through userfaultfd. A thread that gets there first
 *	takes the kernel's fault.
 * @FALLOW_PAGER_FAULTS: Likewise, but such a thread is served by the pager's fault handler.
 */
enum fallow_pager_mode {
	FALLOW_PAGER_OFF,
	FALLOW_PAGER_THREAD,
	FALLOW_PAGER_UFFD,
	FALLOW_PAGER_FAULTS,
};

/**
 * fallow_pager_mode_name() - Spell a mode as FALLOW_PAGER does.
 * @mode: The mode.
 *
 * Return: "off", "thread", "uffd" or "faults"; NULL for any other value.
 */
FALLOW_API const char *fallow_pager_mode_name(enum fallow_pager_mode mode);

#endif
