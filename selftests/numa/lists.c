/* SPDX-License-Identifier: MIT */
/* Node lists and FALLOW_NUMA, read for a machine whose nodes are 0, 1, 8 and 252 to 254. */
#include <errno.h>
#include <string.h>

#include "base/compiler.h"
#include "numa/setting.h"
#include "selftests/harness/harness.h"

FIXTURE(sparse)
{
	struct fallow_error error;
	struct policy policies[SPACE_COUNT];
};

FIXTURE_SETUP(sparse)
{
	ASSERT_EQ(0, nodes_parse("0-1,8,252-254\n", NULL, &topology.usable, NULL));
}

static bool is(const struct nodes *nodes, const char *list)
{
	struct nodes expected;

	ASSERT_EQ(0, nodes_parse(list, NULL, &expected, NULL));
	return !memcmp(nodes, &expected, sizeof(expected));
}

TEST_F(sparse, lists_mean_what_they_mean_to_numactl)
{
	static const char *const cases[][2] = {
		{ "8", "8" },		{ " 0 , 253 - 254 ", "0,253,254" },
		{ "1-252", "1,8,252" }, { "ALL", "0,1,8,252-254" },
		{ "!0-8", "252-254" },	{ "+2-3", "8,252" },
		{ "!+0-4", "254" },
	};
	struct nodes nodes;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_EQ(0, nodes_parse(cases[i][0], &topology.usable, &nodes, NULL));
		EXPECT_TRUE(is(&nodes, cases[i][1]));
	}
	EXPECT_EQ(6, nodes_count(&topology.usable));
	EXPECT_EQ(252, nodes_next(&topology.usable, 8));
}

TEST_F(sparse, setting_is_read_as_people_type_it)
{
	ASSERT_EQ(0, setting_parse(" Interleave, YOUNG = local,non_movable=bind: 0, 8 ;"
				   "ReadOnly=preferred:252,",
				   self->policies, NULL));
	EXPECT_EQ(FALLOW_NUMA_LOCAL, self->policies[FALLOW_SPACE_YOUNG].kind);
	EXPECT_EQ(FALLOW_NUMA_BIND, self->policies[FALLOW_SPACE_NON_MOVABLE].kind);
	EXPECT_TRUE(is(&self->policies[FALLOW_SPACE_NON_MOVABLE].nodes, "0,8"));
	EXPECT_TRUE(is(&self->policies[FALLOW_SPACE_READ_ONLY].nodes, "252"));
	EXPECT_EQ(FALLOW_NUMA_INTERLEAVE, self->policies[FALLOW_SPACE_MALLOC].kind);
	EXPECT_TRUE(is(&self->policies[FALLOW_SPACE_MALLOC].nodes, "0,1,8,252-254"));
}

TEST_F(sparse, each_mistake_is_named)
{
	static const char *const cases[][2] = {
		{ "bind:2",
		  "no node 2 with memory for this process; the valid nodes are 0-1,8,252-254" },
		{ "bind:0-99999", "no node 99999" },
		{ "bind:+6", "no node +6" },
		{ "bind:!all", "leaves no node" },
		{ "bind:8-1", "not a list of nodes" },
		{ "bind:0 1", "not a list of nodes" },
		{ "bind:", "not a list of nodes" },
		{ "bind", "need nodes" },
		{ "local:0", "take nodes" },
		{ "old=near", "'near' is not a policy" },
		{ "olden=local", "'olden' is not a space" },
		{ "ol=local", "'ol' is not a space" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_EQ(-EINVAL, setting_parse(cases[i][0], self->policies, &self->error));
		if (!strstr(self->error.message, cases[i][1]))
			FAIL("%s gave: %s", cases[i][0], self->error.message);
	}
}

TEST_HARNESS_MAIN
