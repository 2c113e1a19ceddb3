/* SPDX-License-Identifier: MIT */
/* Exports the public headers' inline functions. */
#define FALLOW_DEFINE_INLINES

/* The headers' definitions are their declarations too. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#include <fallow/fallow.h>
