/* SPDX-License-Identifier: MIT */
/* The userfaultfd system call and its ioctls. Each function returns 0 or a negative errno. */
#ifndef FALLOW_UFFD_UFFD_H
#define FALLOW_UFFD_UFFD_H

#include "base/data/span.h"

struct uffd {
	int descriptor;
	bool can_move;
};

/* Whether the settings allow asking for one, and no seccomp filter might kill the process for it. */
bool uffd_is_allowed(void);

/* Opens one that is told of the kernel's own faults too, so that system calls wait for pages. */
int uffd_open(struct uffd *uffd);

/* Likewise, and also of the changes below, each of which waits until it has been read. It can move. */
int uffd_open_with_events(struct uffd *uffd);

/* As uffd_open() if that is allowed and FALLOW_PAGER is not thread; or else one that only hears of user code's. */
int uffd_open_for_user_code(struct uffd *uffd);

/* Opens one that needs no privilege and can move; -EINVAL if the kernel has no such thing. */
int uffd_open_for_moving(struct uffd *uffd);

/* Opens one that needs no privilege, and with which the kernel notes writes by itself. */
int uffd_open_for_tracking(struct uffd *uffd);

/* Opens one that needs no privilege and no handler: touching a missing page raises SIGBUS. */
int uffd_open_unattended(struct uffd *uffd);

int uffd_register(const struct uffd *uffd, struct span span);
/* Makes @span a destination for moves and copies, and leaves its faults to the kernel. */
int uffd_register_for_moving(const struct uffd *uffd, struct span span);
/* Registers @span with one for tracking, and marks its pages as unwritten. */
int uffd_protect(const struct uffd *uffd, struct span span);
int uffd_unregister(const struct uffd *uffd, struct span span);
int uffd_wake(const struct uffd *uffd, struct span span);

/*
 * These supply @to from @from, wake whoever waits there, and stop at the first page that they
 * cannot supply: -EEXIST if it is present already. @done receives the bytes supplied.
 */
int uffd_move(const struct uffd *uffd, struct span to, char *from, size_t *done);
int uffd_copy(const struct uffd *uffd, struct span to, char *from, size_t *done);

/* A move that passes over the pages which @from lacks. */
int uffd_move_with_holes(const struct uffd *uffd, struct span to, char *from, size_t *done);

/* Likewise with the kernel's shared page of zeros. */
int uffd_zero(const struct uffd *uffd, struct span to, size_t *done);

enum uffd_event {
	UFFD_FAULTED,
	UFFD_DISCARDING, /* by MADV_DONTNEED or MADV_FREE, which acts only after this has been read */
	UFFD_UNMAPPED,
	UFFD_REMAPPED,
};

struct uffd_message {
	enum uffd_event event;
	struct span span; /* of a fault, its page */
	char *destination;
};

/* Takes the next message, or the next fault's address; -EAGAIN if there is none. */
int uffd_read(const struct uffd *uffd, struct uffd_message *message);
int uffd_read_fault(const struct uffd *uffd, char **address);

#endif
