/* SPDX-License-Identifier: MIT */
/* File descriptors that Fallow keeps in the host's table, where the host may close or reuse them. */
#ifndef FALLOW_BASE_KERNEL_DESCRIPTOR_H
#define FALLOW_BASE_KERNEL_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/types.h>

/* All zeros is a closed one. */
struct descriptor {
	int number;
	dev_t device;
	ino_t inode;
	long offset; /* 0 if the inode alone identifies the fd */
};

/* Moves @number above 2: a host may write to a standard stream even after closing it. */
int descriptor_raise(int number);

/* Takes ownership of the fd @number. If @number is a negative errno, returns that. */
int descriptor_adopt(struct descriptor *descriptor, int number);

/* Seeks to an offset that nothing else uses, to tell this fd from the host's own for the same file. */
int descriptor_brand(struct descriptor *descriptor);

/* Whether the number still refers to the same file. */
bool descriptor_is_intact(const struct descriptor *descriptor);

/* Closes nothing if the host has reused the number. */
void descriptor_close(struct descriptor *descriptor);

#endif
