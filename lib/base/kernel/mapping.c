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

static struct span mapping_head(struct span pages, size_t count)
{
	return (struct span){ pages.start, count * geometry_page() };
}

static struct span mapping_tail(struct span pages, size_t count)
{
	return span_between(span_end(pages) - count * geometry_page(), span_end(pages));
}

static struct span mapping_longest(struct span pages, bool (*holds)(struct span pages),
				   struct span (*part)(struct span pages, size_t count))
{
	size_t least = 1, most = pages.size / geometry_page();

	for (size_t count = most; least < most; count = (least + most + 1) / 2) {
		if (holds(part(pages, count)))
			least = count;
		else
			most = count - 1;
	}
	return part(pages, least);
}

struct span mapping_longest_head(struct span pages, bool (*holds)(struct span pages))
{
	return mapping_longest(pages, holds, mapping_head);
}

struct span mapping_longest_tail(struct span pages, bool (*holds)(struct span pages))
{
	return mapping_longest(pages, holds, mapping_tail);
}
