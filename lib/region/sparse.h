/* SPDX-License-Identifier: MIT */
/* Clears and copies memory without making pages resident that hold only zeros, as untouched ones do. */
#ifndef FALLOW_REGION_SPARSE_H
#define FALLOW_REGION_SPARSE_H

#include "base/data/span.h"

/* False too if that cannot be found out. It does not touch @page, which the host may have guarded. */
bool sparse_page_is_resident(char *page);

/* @span has just been allocated. */
void sparse_clear(struct span span);

/* So has @to, which may overlap @from if it lies below it. */
void sparse_copy(char *to, struct span from);

#endif
