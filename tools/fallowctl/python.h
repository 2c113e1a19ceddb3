/* SPDX-License-Identifier: MIT */
/* Whether a program is a Python that accepts PYTHONMALLOC=malloc. */
#ifndef FALLOWCTL_PYTHON_H
#define FALLOWCTL_PYTHON_H

#include <stdbool.h>

#include "image.h"

bool python_image_accepts_malloc(const struct image *image);

/* For a script that stands in for a Python, such as a version manager's shim. Runs it. */
bool python_wrapper_accepts_malloc(const char *path);

/* Sets PYTHONMALLOC=malloc, unless the user has chosen. */
void python_use_malloc(void);

#endif
