/* SPDX-License-Identifier: MIT */
/* Counts of malloc's blocks, class by class. */
#ifndef FALLOW_MALLOC_CENSUS_H
#define FALLOW_MALLOC_CENSUS_H

#include "malloc/class.h"

struct census_class {
	size_t cached;	 /* free, in thread caches */
	size_t in_slabs; /* free, in slabs */
};

struct census {
	size_t live_bytes;
	struct census_class classes[CLASS_END];
};

PRIVATE_API void fallow_census_take(struct census *census);

#endif
