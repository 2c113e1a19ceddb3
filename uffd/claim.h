/* SPDX-License-Identifier: MIT */
/* Old names, until their users have been renamed. */
#include "uffd/owners.h"
#define claim_mappings owners_try_lock_mappings
#define claim_drop_mappings owners_unlock_mappings
