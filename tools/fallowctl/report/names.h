/* SPDX-License-Identifier: MIT */
/* Makes functions' names fit to read. */
#ifndef FALLOWCTL_REPORT_NAMES_H
#define FALLOWCTL_REPORT_NAMES_H

#include <stdbool.h>

/*
 * Returns a copy with an ellipsis for each long list of template arguments or parameters, and with
 * only the last directory of any path.
 */
char *name_shorten(const char *name);

/* Whether a function with this shortened name is in the standard library of C++ or Rust. */
bool name_is_library(const char *label, const char *file);

#endif
