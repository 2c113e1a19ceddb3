// SPDX-License-Identifier: MIT
/* Works out which population mode a test must get, before any filter of the test's own is in place. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "selftests/harness/modes.h"

#define EXPECTED_MODE "SELFTEST_EXPECTED_MODE"

bool modes_uffd_permitted(void)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);

	if (fd < 0)
		fd = open("/dev/userfaultfd", O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return false;
	close(fd);
	return true;
}

/* SELFTEST_COLD names a directory, in which processes leave their figures. */
static void modes_ask_for_cold_pages(void)
{
	char *pattern;

	ASSERT_LT(0, asprintf(&pattern, "%s/%%p.json", getenv("SELFTEST_COLD")));
	ASSERT_EQ(0, setenv("FALLOW_STATS", pattern, 0));
	ASSERT_EQ(0, setenv("FALLOW_COLD", "0s", 0));
	free(pattern);
}

void modes_before_exec(void)
{
	const char *mode = getenv("FALLOW_PAGER");

	if (!mode || strcmp(mode, "auto") == 0) {
		mode = modes_uffd_permitted() ? "uffd" : "thread";
	} else if (strcmp(mode, "uffd") == 0 && !modes_uffd_permitted()) {
		if (geteuid() == 0)
			SKIP("the kernel refuses userfaultfd even to root");
		mode = "thread";
	}
	ASSERT_EQ(0, setenv(EXPECTED_MODE, mode, 1));
	if (getenv("SELFTEST_COLD") && strcmp(mode, "uffd") == 0)
		modes_ask_for_cold_pages();
}

enum fallow_pager_mode modes_expected(void)
{
	const char *mode = getenv(EXPECTED_MODE);

	if (!mode)
		FAIL("the test was not started through modes_before_exec()");
	if (strcmp(mode, "uffd") == 0)
		return FALLOW_PAGER_UFFD;
	return strcmp(mode, "thread") == 0 ? FALLOW_PAGER_THREAD : FALLOW_PAGER_OFF;
}
