/* SPDX-License-Identifier: MIT */
/* The names that other folders still use. This file goes when they have been renamed. */
#ifndef FALLOW_REGION_OLD_NAMES_H
#define FALLOW_REGION_OLD_NAMES_H

#define witnessed has_trailer
#define witness_size region_trailer_size
#define MAP_IN_BRIEF MAP_COMPACT
#define RESERVATION_BRIEFS RESERVATION_COMPACT
#define RESERVATION_NOTES RESERVATION_DESCRIPTORS
#define REGION_NOTE_BYTES REGION_DESCRIPTOR_BYTES
#define region_search survey_find_region
#define region_return_pages reclaim_pages
#define region_split_huge_pages reclaim_split_huge_pages
#define region_on_reclaim(hear)                                                \
	({                                                                     \
		static const struct reclaim_client old = { .forget = (hear) }; \
		reclaim_register(region_space_of(FALLOW_SPACE_OLD), &old);     \
	})
#define purge_client                                 \
	{                                            \
		bool (*run)(enum purge_depth, bool); \
	}
#define purge_register(space, client)             \
	({                                        \
		static struct reclaim_client old; \
		old.purge = (client)->run;        \
		reclaim_register(space, &old);    \
	})

#endif
