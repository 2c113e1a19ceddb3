/* SPDX-License-Identifier: MIT */
/* Weak slots and ephemerons in a collection, and the order in which unreachable things end. */
#ifndef FALLOW_HEAP_WEAK_H
#define FALLOW_HEAP_WEAK_H

#include "heap/trace.h"

/* A tracer's visitor has these. Without memory to note a slot, they treat it as strong. */
void weak_note_slot(struct fallow_visitor *visitor, fallow_value *slot);
void weak_note_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value);

/* Makes the ephemerons that await @object ready. */
void weak_note_reached(struct tracer *tracer, const struct fallow_object *object);

/* Takes over what another tracer has noted. */
void weak_merge(struct tracer *tracer, struct tracer *other);

/* Ends a trace whose roots have all been reached, in the order that <fallow/weak.h> promises. */
void weak_conclude(struct tracer *tracer, enum fallow_collection kind);

#endif
