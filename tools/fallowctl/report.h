/* SPDX-License-Identifier: MIT */
/* A comparison's results, for people and for programs. */
#ifndef FALLOWCTL_REPORT_H
#define FALLOWCTL_REPORT_H

#include <stdio.h>

#include "results.h"
#include "subject.h"

void report_print_table(const char *workload, const struct subject_list *list,
			const struct results *results);
void report_write_json(FILE *file, const char *workload, const struct subject_list *list,
		       const struct results *results);

#endif
