/* SPDX-License-Identifier: MIT */
/* The userfaultfd system call and its ioctls. Each function returns 0 or a negative errno. */
#ifndef FALLOW_UFFD_UFFD_H
#define FALLOW_UFFD_UFFD_H

#include "base/data/span.h"

struct uffd {
	int fd;
	bool can_move;
};

enum uffd_kind {
	UFFD_ALL_FAULTS,   /* hears of the kernel's faults too, so system calls wait for pages */
	UFFD_WITH_CHANGES, /* and of changes, each of which waits until it is read; it can move */
	/* The rest need no privilege. */
	UFFD_USER_FAULTS,  /* hears only of faults in user mode */
	UFFD_FOR_MOVING,   /* can move; -EINVAL if the kernel has no such thing */
	UFFD_FOR_TRACKING, /* the kernel notes writes by itself */
	UFFD_UNATTENDED,   /* touching a missing page raises SIGBUS */
};

/* Whether the settings allow asking for one, and no seccomp filter might kill the process for it. */
bool uffd_is_allowed(void);

/* A failure leaves a negative fd, which uffd_close() ignores. */
int uffd_open(struct uffd *uffd, enum uffd_kind kind);
void uffd_close(const struct uffd *uffd);

/* An fd of /dev/userfaultfd keeps the right to kernel faults, through a change of user. @device may be negative. */
int uffd_open_device(void);
int uffd_open_through(int device, struct uffd *uffd, enum uffd_kind kind);

int uffd_register(const struct uffd *uffd, struct span span);
/* Makes @span a destination for moves and copies, and leaves its faults to the kernel. */
int uffd_register_for_moving(const struct uffd *uffd, struct span span);
/* Registers @span with a UFFD_FOR_TRACKING, and marks its pages as unwritten. */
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

/* As uffd_copy(), from the kernel's shared page of zeros. */
int uffd_zero(const struct uffd *uffd, struct span to, size_t *done);

/* Whether the kernel refuses all of those, since an unmapping or a discard has yet to be read of. */
bool uffd_awaits_event(const struct uffd *uffd);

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

/* Takes the next message; -EAGAIN if there is none. */
int uffd_read(const struct uffd *uffd, struct uffd_message *message);

#endif
