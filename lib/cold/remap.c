/* SPDX-License-Identifier: MIT */
/*
 * Pages that are away stay so. Putting them back would take time, in which the host could move the mapping again.
 * A cluster's pages may land in two, so each part is compressed anew.
 */
#include "cold/remap.h"

#include "base/message.h"
#include "cold/compressor.h"
#include "cold/proxy.h"
#include "cold/quarantine.h"
#include "cold/registration.h"

/* @from lies in one cluster of @range, and @to in one cluster too. */
static void remap_part(struct cold_range *range, struct span from, struct span to)
{
	struct cold_range *const other = cold_range_make(address_down(to.start, geometry_unit()));
	const struct cluster *source = cold_range_cluster(range, from.start);
	const pageset these = cold_range_pages(range, source, from);
	const int before = __builtin_ctz(these);
	struct cluster *target;
	pageset those;
	int after;

	if (!other)
		proxy_abort("no memory to follow an mremap() of cold pages", NULL);
	target = cold_range_cluster(other, to.start);
	those = cold_range_pages(other, target, to);
	after = __builtin_ctz(those);
	cluster_forget(target, those);
	registration_adopt(other, to);
	target->discarding = (pageset)(pageset_without(target->discarding, those) |
				       (source->discarding & these) >> before << after);
	target->advised = (pageset)(pageset_without(target->advised, those) |
				    (source->advised & these) >> before << after);
	if (cluster_away(source) & these)
		compressor_copy(target,
				(pageset)((cluster_away(source) & these) >> before << after),
				source, cluster_away(source) & these,
				range->quarantine ? quarantine_of_cluster(range, source) : NULL);
	cold_range_publish(other);
}

static size_t remap_rest_of_cluster(const char *address)
{
	return cluster_size() - (uintptr_t)address % cluster_size();
}

void remap_follow(struct span span, char *destination)
{
	struct cold_range *last;

	for (size_t done = 0, size; done < span.size; done += size) {
		struct cold_range *range = cold_range_find(span.start + done);

		size = size_min(span.size - done,
				size_min(remap_rest_of_cluster(span.start + done),
					 remap_rest_of_cluster(destination + done)));
		if (range && range->is_registered)
			remap_part(range, (struct span){ span.start + done, size },
				   (struct span){ destination + done, size });
		else
			uffd_unregister(&registration.faults.uffd,
					(struct span){ destination + done, size });
	}
	last = cold_range_find(destination + span.size - 1);
	if (last)
		registration_drop_growth(last);
}
