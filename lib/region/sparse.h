/* SPDX-License-Identifier: MIT */
/* Clears and copies memory without making pages of zeros, such as untouched ones, resident. */
#ifndef FALLOW_REGION_SPARSE_H
#define FALLOW_REGION_SPARSE_H

#include "base/data/span.h"

/* False if that is unknown. Does not touch @page, where the host may have put a guard marker. */
bool sparse_page_is_resident(char *page);

/* @span is not empty. */
bool sparse_is_zero(struct span span);

/* @span has just been allocated. */
void sparse_clear(struct span span);

/* @to has just been allocated, and may overlap @from if it lies below @from. */
void sparse_copy(char *to, struct span from);

#endif
