/* SPDX-License-Identifier: MIT */
/* Creates and destroys code spaces, and keeps the list of them all. */
#ifndef FALLOW_CODE_REGISTRY_H
#define FALLOW_CODE_REGISTRY_H

#include "code/space.h"

/* Unlike the public call, this also destroys a heap's space. */
void registry_destroy_space(struct fallow_code_space *space);

#endif
