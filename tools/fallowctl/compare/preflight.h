/* SPDX-License-Identifier: MIT */
/* Checks, before a comparison, that each subject measures what its name says. */
#ifndef FALLOWCTL_COMPARE_PREFLIGHT_H
#define FALLOWCTL_COMPARE_PREFLIGHT_H

#include "tools/fallowctl/compare/subject.h"

/*
 * Removes, saying so, the subjects that this machine cannot offer. Exits if any other subject's
 * library does not serve malloc.
 */
void preflight_subjects(struct subject_list *list);

#endif
