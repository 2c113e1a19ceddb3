/* SPDX-License-Identifier: MIT */
/* Asks mremap() for growth that cannot succeed. Its error tells one mapping from several. */
#include "base/kernel/mapping.h"

#include <sys/auxv.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"

/* Growing in place by more than the main stack's address always fails. */
static long mapping_try_growing(struct span pages)
{
	static _Atomic size_t too_much;

	if (!too_much)
		too_much = LIBC(getauxval)(AT_RANDOM);
	return sys_call(SYS_mremap, pages.start, pages.size, (size_t)too_much, 0L);
}

bool mapping_covers(struct span pages)
{
	const long result = mapping_try_growing(pages);

	return result == -ENOMEM || result == -EAGAIN;
}

bool mapping_breaks_in(struct span pages)
{
	return mapping_try_growing(pages) == -EFAULT;
}

static struct span mapping_longest(struct span pages, bool (*holds)(struct span pages),
				   bool is_tail)
{
	size_t least = 1, most = pages.size / geometry_page();

	for (size_t count = most;; count = (least + most + 1) / 2) {
		const size_t size = size_max(count, 1) * geometry_page();
		const struct span part = { is_tail ? span_end(pages) - size : pages.start, size };

		if (least >= most)
			return part;
		if (holds(part))
			least = count;
		else
			most = count - 1;
	}
}

struct span mapping_longest_head(struct span pages, bool (*holds)(struct span pages))
{
	return mapping_longest(pages, holds, false);
}

struct span mapping_longest_tail(struct span pages, bool (*holds)(struct span pages))
{
	return mapping_longest(pages, holds, true);
}
