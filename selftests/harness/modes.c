// SPDX-License-Identifier: MIT
/* Works out which population mode a test must get, before any filter of the test's own is in place. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "selftests/harness/modes.h"

#define EXPECTED_MODE "SELFTEST_EXPECTED_MODE"

static const char *const names[] = {
	[FALLOW_PAGER_OFF] = "off",
	[FALLOW_PAGER_THREAD] = "thread",
	[FALLOW_PAGER_UFFD] = "uffd",
	[FALLOW_PAGER_FAULTS] = "faults",
};

/* From Linux 6.8, which may be newer than the headers. */
#define FEATURE_MOVE (1 << 16)

bool modes_userfaultfd_permitted(void)
{
	const int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

bool modes_faults_permitted(void)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);

	if (fd < 0)
		fd = open("/dev/userfaultfd", O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return false;
	close(fd);
	return true;
}

bool modes_moves_permitted(void)
{
	struct uffdio_api api = { .api = UFFD_API,
				  .features = FEATURE_MOVE | UFFD_FEATURE_PAGEFAULT_FLAG_WP };
	const int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
	const bool is_permitted = fd >= 0 && !ioctl(fd, UFFDIO_API, &api);

	if (fd >= 0)
		close(fd);
	return is_permitted;
}

enum fallow_pager_mode modes_granted(enum fallow_pager_mode asked)
{
	if (asked == FALLOW_PAGER_FAULTS && !modes_faults_permitted())
		asked = FALLOW_PAGER_UFFD;
	return asked == FALLOW_PAGER_UFFD && !modes_moves_permitted() ? FALLOW_PAGER_THREAD : asked;
}

const char *modes_name(enum fallow_pager_mode mode)
{
	return names[mode];
}

enum fallow_pager_mode modes_named(const char *name)
{
	for (enum fallow_pager_mode mode = 0; name && mode < ARRAY_SIZE(names); mode++) {
		if (strcmp(name, names[mode]) == 0)
			return mode;
	}
	return FALLOW_PAGER_UFFD;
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
	const enum fallow_pager_mode asked = modes_named(getenv("FALLOW_PAGER"));
	const enum fallow_pager_mode mode = modes_granted(asked);

	if (asked == FALLOW_PAGER_FAULTS && mode != asked && geteuid() == 0)
		SKIP("the kernel refuses userfaultfd even to root");
	ASSERT_EQ(0, setenv(EXPECTED_MODE, names[mode], 1));
	if (getenv("SELFTEST_COLD") && mode >= FALLOW_PAGER_UFFD && modes_faults_permitted())
		modes_ask_for_cold_pages();
}

enum fallow_pager_mode modes_expected(void)
{
	const char *mode = getenv(EXPECTED_MODE);

	if (!mode)
		FAIL("the test was not started through modes_before_exec()");
	return modes_named(mode);
}
