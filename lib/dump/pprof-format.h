/* SPDX-License-Identifier: MIT */
/*
 * The fields of pprof's profile.proto that Fallow writes, and its own comments there. pprof shows no
 * comment that starts with a hash sign.
 */
#ifndef FALLOW_DUMP_PPROF_FORMAT_H
#define FALLOW_DUMP_PPROF_FORMAT_H

enum pprof_wire {
	PPROF_VARINT = 0,
	PPROF_BYTES = 2,
};

enum pprof_field {
	PPROF_PROFILE_SAMPLE_TYPE = 1,
	PPROF_PROFILE_SAMPLE = 2,
	PPROF_PROFILE_MAPPING = 3,
	PPROF_PROFILE_LOCATION = 4,
	PPROF_PROFILE_FUNCTION = 5,
	PPROF_PROFILE_STRING = 6,
	PPROF_PROFILE_TIME = 9,
	PPROF_PROFILE_DURATION = 10,
	PPROF_PROFILE_PERIOD_TYPE = 11,
	PPROF_PROFILE_PERIOD = 12,
	PPROF_PROFILE_COMMENT = 13,
	PPROF_PROFILE_DEFAULT_TYPE = 14,

	PPROF_TYPE_NAME = 1,
	PPROF_TYPE_UNIT = 2,

	PPROF_SAMPLE_LOCATION = 1,
	PPROF_SAMPLE_VALUE = 2,
	PPROF_SAMPLE_LABEL = 3,

	PPROF_LABEL_KEY = 1,
	PPROF_LABEL_TEXT = 2,

	PPROF_ID = 1, /* of a mapping, a location or a function */

	PPROF_MAPPING_START = 2,
	PPROF_MAPPING_LIMIT = 3,
	PPROF_MAPPING_FILE = 5,
	PPROF_MAPPING_HAS_FUNCTIONS = 7,
	PPROF_MAPPING_HAS_INLINE_FRAMES = 10,

	PPROF_LOCATION_MAPPING = 2,
	PPROF_LOCATION_ADDRESS = 3,
	PPROF_LOCATION_LINE = 4,

	PPROF_LINE_FUNCTION = 1,
	PPROF_LINE_NUMBER = 2,

	PPROF_FUNCTION_NAME = 2,
	PPROF_FUNCTION_LINKAGE_NAME = 3,
	PPROF_FUNCTION_FILE = 4,
};

/* A sample's values, in their order. */
enum pprof_value {
	PPROF_ALLOCATED_OBJECTS,
	PPROF_ALLOCATED_BYTES,
	PPROF_LIVE_OBJECTS,
	PPROF_LIVE_BYTES,
	PPROF_PEAK_BYTES,
	PPROF_VALUE_COUNT,
};

/* What follows each, with spaces between. */
#define PPROF_COMMENT_PROCESS "#fallow process " /* its id, and its command line */
#define PPROF_COMMENT_MOMENT "#fallow moment "	 /* the fields of a struct moment */
#define PPROF_COMMENT_USAGE "#fallow usage "	 /* kind, live, resident, reserved and name */

#endif
