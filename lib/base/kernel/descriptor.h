/* SPDX-License-Identifier: MIT */
/* Descriptors that Fallow keeps in the host's table, where they may be closed or reused at any time. */
#ifndef FALLOW_BASE_KERNEL_DESCRIPTOR_H
#define FALLOW_BASE_KERNEL_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/types.h>

/* All zeros is a closed one. */
struct descriptor {
	int number;
	dev_t device;
	ino_t inode;
	long offset; /* 0 if the inode alone tells it from any other */
};

/* Moves @number above the standard streams, whose numbers a host may write to even once it has closed them. */
int descriptor_raise(int number);

/* Takes over @number, or passes it on if it is a negative errno. */
int descriptor_adopt(struct descriptor *descriptor, int number);

/* Tells it from the host's own descriptors for the same file, by an offset that nothing else may use. */
int descriptor_brand(struct descriptor *descriptor);

/* Whether its number still stands for the same file. */
bool descriptor_is_intact(const struct descriptor *descriptor);

/* Leaves its number alone if that is the host's by now. */
void descriptor_close(struct descriptor *descriptor);

#endif
