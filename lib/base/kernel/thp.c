/* SPDX-License-Identifier: MIT */
/* Reads the settings for transparent huge pages. Since Linux 6.8 each size has its own. */
#include "base/kernel/thp.h"

#include <stdio.h>
#include <string.h>

#include "base/files/io.h"
#include "base/kernel/geometry.h"
#include "base/loader/libc.h"

/* The file lists every choice, with the present one in brackets. */
static struct thp_setting thp_read_file(const char *path)
{
	struct thp_setting setting = { 0 };
	const char *bracket;
	char text[128];

	if (!io_read_text(path, text, sizeof(text)) && (bracket = strchr(text, '[')))
		memcpy(setting.word, bracket + 1,
		       size_min(strcspn(bracket + 1, "]"), sizeof(setting.word) - 1));
	return setting;
}

struct thp_setting fallow_thp_read(const char *directory)
{
	char path[sizeof(THP_DIRECTORY "/hugepages-18446744073709551615kB/enabled")];
	struct thp_setting setting;

	(void)LIBC(snprintf)(path, sizeof(path), "%s/hugepages-%zukB/enabled", directory,
			     geometry_huge_page() / KIB);
	setting = thp_read_file(path);
	setting.is_per_size = setting.word[0] && strcmp(setting.word, "inherit") != 0;
	if (setting.is_per_size)
		return setting;
	(void)LIBC(snprintf)(path, sizeof(path), "%s/enabled", directory);
	return thp_read_file(path);
}
