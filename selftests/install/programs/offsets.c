// SPDX-License-Identifier: MIT
/* The numbers in the sequences that Documentation/embedding.md lets a JIT emit. */
#include <fallow/fallow.h>

#define HOLDS(condition) _Static_assert(condition, "the fast paths need a new version")
#define AT(type, member, offset) HOLDS(offsetof(struct fallow_##type, member) == (offset))

HOLDS(FALLOW_FAST_PATH_VERSION == 1);
HOLDS(FALLOW_HEADER_WATCHED == 2);
HOLDS(FALLOW_REF_ENTRY_MASK + 16 == UINT64_C(1) << 48);
AT(thread, cursor, 0);
AT(thread, limit, 8);
AT(thread, poll, 16);
AT(thread, keys, 72);
AT(class, header, 0);
AT(class, fixed_size, 8);
AT(class, element_size, 16);
AT(array, length, 8);
AT(ref_entry, value, 0);
AT(ref_entry, check, 8);
