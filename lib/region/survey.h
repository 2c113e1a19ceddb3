/* SPDX-License-Identifier: MIT */
/* Answers questions about the whole layer: what it holds, where, and whether its tables agree. */
#ifndef FALLOW_REGION_SURVEY_H
#define FALLOW_REGION_SURVEY_H

#include "region/descriptor.h"

struct survey_usage {
	size_t used;
	size_t peak_used;
	size_t idle;
	size_t reserved;
	size_t by_space[REGION_SPACE_COUNT];
};

struct survey_usage survey_usage(void);

/* Whether @address is one that the layer has handed out, or could. */
bool survey_owns(char *address);

/* The tagged region around @address, which must be in use; or an empty span. Takes no lock. */
struct span survey_find_region(const char *address);

/* Walks every region and free extent, and aborts at the first inconsistency. */
void survey_check(void);

#endif
