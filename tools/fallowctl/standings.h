/* SPDX-License-Identifier: MIT */
/* A comparison's results, for people and for programs. */
#ifndef FALLOWCTL_STANDINGS_H
#define FALLOWCTL_STANDINGS_H

#include <stdio.h>

#include "results.h"
#include "subject.h"

void standings_print_table(const char *workload, const struct subject_list *list,
			   const struct results *results);
void standings_write_json(FILE *file, const char *workload, const struct subject_list *list,
			  const struct results *results);

#endif
