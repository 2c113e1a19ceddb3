/* SPDX-License-Identifier: MIT */
/* Objects that nothing on the stack points at until a test chooses to. */
#ifndef SELFTESTS_REFS_SUPPORT_HIDDEN_H
#define SELFTESTS_REFS_SUPPORT_HIDDEN_H

#include "selftests/refs/support/world.h"

struct hidden {
	struct fallow_ref weak;
	uintptr_t complement; /* of the address that it was born at */
};

/* A row of @length slots, whose first is the only reference to a cell with the id @length. */
struct hidden hidden_new(enum fallow_space space, size_t length);

/* The address that it was born at plus @offset, computed without the address itself being left. */
uintptr_t hidden_reveal(struct hidden hidden, uintptr_t offset);

/* Checks that it is alive and whole, and has not moved. */
void hidden_expect_in_place(struct hidden hidden);

/* Overwrites what finished calls have left below the caller's frame. */
void hidden_scrub_stack(void);

#endif
