/* SPDX-License-Identifier: MIT */
/* A code space's addresses, and how they are mapped in each mode. */
#ifndef FALLOW_CODE_AREA_H
#define FALLOW_CODE_AREA_H

#include <fallow/code.h>

#include "base/data/span.h"

struct area {
	struct span span;
	char *view;	/* where code is written: @span's own start, only in mprotect mode */
	char *open_end; /* nothing is accessible from here on */
	enum fallow_code_mode mode;
	int key;
};

/* Whether its pages are shared memory that is mapped twice. */
static inline bool area_is_doubled(const struct area *area)
{
	return area->mode != FALLOW_CODE_MPROTECT;
}

static inline struct span area_writable(const struct area *area, struct span code)
{
	return (struct span){ area->view + (code.start - area->span.start), code.size };
}

/* @options have been checked. Calls must not overlap, since the first may allocate the key. */
int area_create(struct area *area, const struct fallow_code_options *options,
		struct fallow_error *error);
void area_destroy(const struct area *area);

/* Makes everything below @end accessible. */
int area_open(struct area *area, char *end);

/* Changes the mapping's protection and back, so that the kernel reports it to perf again. */
void area_announce(const struct area *area);

/* Gives @pages back to the kernel, after which they read as zeros. It fails for locked pages. */
int area_return(const struct area *area, struct span pages);

/* Maps a doubled @area, whose mode and key are set, of @span's size: over @span if it has a start, or else anywhere. */
int area_map_twice(struct area *area, struct span span);

/* Gives private pages that are to replace some of an area's the same advice. */
void area_advise(struct span span);

/* Sets whether a child inherits a doubled area's two mappings, which it would share with this process. */
int area_set_inherited(const struct area *area, bool inherited);

/* Whether PR_SET_MDWE keeps this process from making memory executable. */
bool area_may_not_gain_execution(void);

/* Reports that @action failed with the negative errno @code, and names any policy behind that. */
int area_report_failure(struct fallow_error *error, int code, const char *action);

#endif
