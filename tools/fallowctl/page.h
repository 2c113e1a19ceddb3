/* SPDX-License-Identifier: MIT */
/* A report as one HTML page, which has no script and loads nothing. */
#ifndef FALLOWCTL_PAGE_H
#define FALLOWCTL_PAGE_H

#include <stdio.h>

#include "digest.h"

void page_write(FILE *file, const struct digest *digest);

#endif
