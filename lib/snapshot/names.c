/* SPDX-License-Identifier: MIT */
/* Checks and sorts names. */
#include "snapshot/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "snapshot/format.h"

static int names_compare(const void *a, const void *b)
{
	return strcmp(((const struct name *)a)->text, ((const struct name *)b)->text);
}

int names_list(struct names *names, const void *table, size_t count,
	       const char *(*name_at)(const void *table, size_t index), const char *what,
	       struct fallow_error *error)
{
	if (count > FORMAT_NAMES_MAX)
		return error_set(error, -E2BIG, "%zu %s are more than a snapshot's limit of %zu",
				 count, what, FORMAT_NAMES_MAX);
	if (count && !table)
		return error_set(error, -EINVAL, "the table of %s is NULL", what);
	names->entries = calloc(count + 1, sizeof(*names->entries));
	if (!names->entries)
		return error_set(error, -ENOMEM, "no memory for the names of %zu %s", count, what);
	for (names->count = 0; names->count < count; names->count++) {
		const char *text = name_at(table, names->count);

		if (!text || !text[0] || strnlen(text, FORMAT_NAME_MAX + 1) > FORMAT_NAME_MAX)
			return error_set(error, -EINVAL,
					 "entry %zu of the %s needs a name of 1 to %d bytes",
					 names->count, what, FORMAT_NAME_MAX);
		names->entries[names->count] = (struct name){ text, names->count };
	}
	qsort(names->entries, count, sizeof(*names->entries), names_compare);
	for (size_t i = 1; i < count; i++) {
		if (!names_compare(&names->entries[i - 1], &names->entries[i]))
			return error_set(error, -EINVAL, "two %s are called %.100s", what,
					 names->entries[i].text);
	}
	return 0;
}

static const char *names_native_at(const void *table, size_t index)
{
	return ((const struct fallow_snapshot_native *)table)[index].name;
}

int names_list_natives(struct names *names, const struct fallow_snapshot_options *options,
		       struct fallow_error *error)
{
	return names_list(names, options->natives, options->native_count, names_native_at,
			  "native addresses", error);
}

const char *names_class_at(const void *table, size_t index)
{
	const struct fallow_class *type = ((struct fallow_class *const *)table)[index];

	return type ? fallow_class_name(type) : NULL;
}

size_t names_find(const struct names *names, const char *text)
{
	const struct name *found = bsearch(&(struct name){ text, 0 }, names->entries, names->count,
					   sizeof(*names->entries), names_compare);

	return found ? found->index : SIZE_MAX;
}
