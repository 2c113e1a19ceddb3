/* SPDX-License-Identifier: MIT */
/* The ways in which pages can arrive, and which of them this process may use. */
#ifndef FALLOW_PAGER_H
#define FALLOW_PAGER_H

#include <stdbool.h>
#include <stddef.h>

#include <fallow/api.h>

/**
 * enum fallow_pager_mode - How fresh memory is populated.
 * @FALLOW_PAGER_OFF: By the kernel's page faults. Fallow runs no thread.
 * @FALLOW_PAGER_THREAD: By the pager, ahead of use, through MADV_POPULATE_WRITE.
 * @FALLOW_PAGER_UFFD: By the pager, ahead of use, through userfaultfd.
 */
enum fallow_pager_mode {
	FALLOW_PAGER_OFF,
	FALLOW_PAGER_THREAD,
	FALLOW_PAGER_UFFD,
};

/**
 * struct fallow_pager_outlook - What the pager would get if it started now.
 * @size: Set by the caller to the size of this struct.
 * @mode: The mode it would run in.
 * @reason: Why, as a static phrase.
 * @huge_page_size: Bytes in the huge pages it would use; 0 if the kernel, PR_SET_THP_DISABLE or
 *	FALLOW_HUGE_PAGES rules them out.
 * @uffd_error: The errno with which a userfaultfd for kernel faults was refused; 0 if one was
 *	granted or none was asked for.
 * @can_move: Whether that userfaultfd has UFFDIO_MOVE.
 * @seccomp: Whether a seccomp filter binds the calling thread.
 */
struct fallow_pager_outlook {
	size_t size;
	enum fallow_pager_mode mode;
	const char *reason;
	size_t huge_page_size;
	int uffd_error;
	bool can_move;
	bool seccomp;
};

/**
 * fallow_pager_probe() - Find out which mode this process's settings and privileges give.
 * @probe: Receives the answer. Its @size must be set.
 *
 * Starts no thread and keeps no descriptor open.
 *
 * Return: 0, or -EINVAL if @probe is NULL or its size is too small to hold any answer.
 */
FALLOW_API int fallow_pager_probe(struct fallow_pager_outlook *probe);

/**
 * fallow_pager_mode_name() - Spell a mode as FALLOW_PAGER does.
 * @mode: The mode.
 *
 * Return: "off", "thread" or "uffd"; NULL for any other value.
 */
FALLOW_API const char *fallow_pager_mode_name(enum fallow_pager_mode mode);

#endif
