/* SPDX-License-Identifier: MIT */
/* An old name, which goes with old_names.h. */
#ifndef FALLOW_REGION_ZONE_H
#define FALLOW_REGION_ZONE_H

#include "region/pool.h"

#endif
