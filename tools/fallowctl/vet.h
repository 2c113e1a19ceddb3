/* SPDX-License-Identifier: MIT */
/* Confirms that each subject measures what its name says. */
#ifndef FALLOWCTL_VET_H
#define FALLOWCTL_VET_H

#include "subject.h"

/* How fallowctl calls itself to look from inside a subject's environment. */
#define VET_SUBCOMMAND "internal-vet"

/*
 * Removes, saying so, the subjects that this machine cannot offer. Exits if any other subject's
 * library does not serve malloc.
 */
void vet_subjects(struct subject_list *list);

#endif
