// SPDX-License-Identifier: MIT
/* A setuid program ignores the settings, which come from a caller whom it cannot trust. */
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"
#include "uffd/mode.h"

SUBPROGRAM(describe)
{
	const struct mode_outlook probe = fallow_pager_probe();

	printf("secure:%lu off:%d limited:%d", getauxval(AT_SECURE), probe.mode == FALLOW_PAGER_OFF,
	       !fallow_malloc(64 * MIB));
}

TEST_WITH(setuid_program_ignores_every_setting, .user = USER_ROOT)
{
	struct spawn host = {
		.path = "./copy",
		.subprogram = "describe",
		.env = { "FALLOW_PAGER=off", "FALLOW_LIMIT=16M", "FALLOW_STATS=stats",
			 "FALLOW_X=1" },
	};

	harness_copy_program("/proc/self/exe", host.path);
	ASSERT_EQ(0, spawn_run(&host));
	EXPECT_STREQ("secure:0 off:1 limited:1", host.out);
	EXPECT_MATCH("fallow: *FALLOW_X*", host.err);
	EXPECT_EQ(0, unlink("stats"));

	/* The directory stays closed to all but root and the copy's new owner. */
	ASSERT_EQ(0, chown(".", HARNESS_NOBODY, HARNESS_NOBODY));
	ASSERT_EQ(0, chown(host.path, HARNESS_NOBODY, HARNESS_NOBODY));
	ASSERT_EQ(0, chmod(host.path, S_ISUID | 0755));
	ASSERT_EQ(0, spawn_run(&host));
	if (host.out[sizeof("secure")] == '0')
		SKIP("a nosuid mount or no_new_privs keeps the setuid bit from working");
	EXPECT_STREQ("secure:1 off:0 limited:0", host.out);
	EXPECT_STREQ("", host.err);
	EXPECT_EQ(-1, access("stats", F_OK));
}

TEST_HARNESS_MAIN
