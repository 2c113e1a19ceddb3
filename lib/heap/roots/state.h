/* SPDX-License-Identifier: MIT */
/* What refers to a heap's objects from outside the part that is being collected. */
#ifndef FALLOW_HEAP_ROOTS_STATE_H
#define FALLOW_HEAP_ROOTS_STATE_H

#include "base/data/table.h"
#include "base/data/vector.h"
#include "gc/finalization.h"
#include "gc/written.h"
#include "heap/roots/remembered.h"
#include "refs/globals.h"

/* A local heap's objects that may refer to young objects of its shared heap. See holders.h. */
struct holders {
	struct table
		old; /* from a slot to its object; or from an object, for all its slots, to itself */
	bool is_incomplete; /* so any block that refers to the shared heap may have one */
	_Atomic bool
		has_run; /* its thread has, or another has acted for it, since the last shared collection */
};

struct roots {
	struct list contexts;
	struct ref_globals globals;
	struct ref_globals weak_globals;
	struct table root_ranges;	  /* from the first slot to their count */
	struct table conservative_ranges; /* from the start to the size */
	struct table pins;		  /* from an object to its count */

	/* How many concurrent cycles have begun, and how far the last has got. */
	uint64_t cycles;
	struct ref_segment *unvisited_globals;
	struct ref_segment *unsorted_weak_globals;

	struct remembered remembered;
	size_t most_remembered; /* before a young collection is asked for */
	struct holders holders;

	/* What a barrier-free heap has in place of a remembered set. */
	struct gc_written written;
	struct vector dirty_pages; /* the start and size of each run */
};

enum record_kind {
	RECORD_FINALIZER,
	RECORD_NATIVE,
	RECORD_WATCH,
	RECORD_SAMPLE,
	RECORD_KINDS,
};

/* What has died, and is disposed of after the pause. */
struct dead_records {
	struct record *finalizers; /* these have been copied to the queue */
	struct record *natives;
	struct class *classes;
};

/* In a concurrent cycle, the finalizers of dead objects, if they are too many for the last pause. */
struct revival {
	enum revival_step {
		REVIVAL_UNBEGUN,
		REVIVAL_SORTING, /* the doubtful finalizers, before any of their objects is marked */
		REVIVAL_MARKING,
	} step;
	size_t doubtful; /* how many there were */
	struct record *dead;
	struct record **unmarked; /* how far it has got in @dead */
};

/* What is kept about single objects until they die. */
struct records {
	struct record *young[RECORD_KINDS]; /* their objects may be young */
	struct record *old[RECORD_KINDS];

	/* A concurrent cycle moves the old records of white objects here, so that its last pause reads only these. */
	struct record *doubtful[RECORD_KINDS];
	struct record **unsorted[RECORD_KINDS]; /* how far it has got in @old */
	struct revival revival;

	struct class *classes; /* that are objects of this heap */
	struct dead_records dead;
	struct gc_finalization due;
	struct record *revived; /* due too, though not in the queue */
	size_t finalizer_count; /* that are not yet due; the queue has room for them all */
};

#endif
