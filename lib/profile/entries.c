/* SPDX-License-Identifier: MIT */
/* This process's profile store. */
#include "profile/entries.h"

struct profile_store profile_store = { .lock = LOCK_INITIALIZER(RANK_PROFILE_STORE) };
