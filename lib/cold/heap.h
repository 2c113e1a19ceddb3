/* SPDX-License-Identifier: MIT */
/* Which memory may go cold. These wait for no lock, and so fail while the pool's is held. */
#ifndef FALLOW_COLD_HEAP_H
#define FALLOW_COLD_HEAP_H

#include "cold/pageset.h"

/*
 * Adds to @pages those of the unit at @start that are malloc's. Units must come in rising order,
 * since *@cursor carries a long region from one to the next.
 */
bool cold_heap_survey(char *start, char **cursor, struct pagesets *pages);

bool cold_heap_adopt(const char *unit);

#endif
