/* SPDX-License-Identifier: MIT */
/* File descriptors that Fallow keeps in the host's table, where the host may close or reuse them. */
#ifndef FALLOW_BASE_FILES_GUARDED_FD_H
#define FALLOW_BASE_FILES_GUARDED_FD_H

#include <stdbool.h>
#include <sys/types.h>

/* All zeros is a closed one. */
struct guarded_fd {
	int number;
	dev_t device;
	ino_t inode;
	long offset; /* 0 if the inode alone identifies the fd */
};

/* Moves @number above 2: a host may write to a standard stream even after closing it. */
int guarded_fd_raise(int number);

/* Takes ownership of the fd @number. If @number is a negative errno, returns that. */
int guarded_fd_adopt(struct guarded_fd *fd, int number);

/* Seeks to an offset that nothing else uses, to tell this fd from the host's own for the same file. */
int guarded_fd_brand(struct guarded_fd *fd);

/* Whether the number still refers to the same file. */
bool guarded_fd_is_intact(const struct guarded_fd *fd);

/* Closes nothing if the host has reused the number. */
void guarded_fd_close(struct guarded_fd *fd);

#endif
