/* SPDX-License-Identifier: MIT */
/* A code space's addresses, and how they are mapped in each mode. */
#ifndef FALLOW_CODE_AREA_H
#define FALLOW_CODE_AREA_H

#include <fallow/code.h>

#include "base/data/span.h"

struct area {
	struct span span;
	char *view;	/* where it is written: its own start, except in dual mode */
	char *open_end; /* nothing is accessible from here on */
	enum fallow_code_mode mode;
	int key;
};

static inline struct span area_writable(const struct area *area, struct span code)
{
	return (struct span){ area->view + (code.start - area->span.start), code.size };
}

/* The options have been checked. The caller holds the list of spaces. */
int area_create(struct area *area, const struct fallow_code_options *options,
		struct fallow_error *error);
void area_destroy(const struct area *area);

/* Makes everything below @end accessible. */
int area_open(struct area *area, char *end);

/* Has the kernel tell perf of the mapping again, which it does when its protection changes. */
void area_announce(const struct area *area);

/* Gives the kernel back some pages, which then read as zeros. It refuses locked ones. */
int area_return(const struct area *area, struct span pages);

/* Maps a dual area of @span's size: over @span if it has a start, or else anywhere. */
int area_map_dual(struct area *area, struct span span);

/* Whether a child is to get a dual area's two mappings, which it would share with this process. */
int area_set_inherited(const struct area *area, bool inherited);

/* Whether PR_SET_MDWE keeps this process from making memory executable. */
bool area_may_not_gain_execution(void);

/* Reports that @action failed with the negative errno @code, and names any policy behind that. */
int area_blame(struct fallow_error *error, int code, const char *action);

#endif
