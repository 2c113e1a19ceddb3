/* SPDX-License-Identifier: MIT */
/* The operations of the cold page source that handle the kernel's messages. See struct page_source. */
#ifndef FALLOW_COLD_SOURCE_H
#define FALLOW_COLD_SOURCE_H

#include "uffd/faults.h"

void cold_source_init(struct fault_service *faults);
int cold_source_fault(struct fault_service *faults, struct span page);
void cold_source_answered(const char *address, uint64_t taken);
void cold_source_changed(struct fault_service *faults, const struct uffd_message *message);
void cold_source_read_ahead(struct fault_service *faults, struct read_ahead_stream *stream);

/* When a fault on a page that was away was last answered. */
extern uint64_t cold_source_last_miss;

#endif
