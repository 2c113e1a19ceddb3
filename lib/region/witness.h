/* SPDX-License-Identifier: MIT */
/* An old name, which goes with old_names.h. */
#ifndef FALLOW_REGION_WITNESS_H
#define FALLOW_REGION_WITNESS_H

#include "region/taint.h"

#endif
