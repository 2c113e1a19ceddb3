/* SPDX-License-Identifier: MIT */
/* Describes and checks files, with no heap. */
#include <stdlib.h>

#include "base/sized.h"
#include "snapshot/crew.h"

typedef void inspect_report(enum fallow_snapshot_name kind, const char *name, void *data);

static void inspect_names(const struct catalog *catalog, inspect_report *report, void *data)
{
	const struct tables *tables = &catalog->tables;

	for (size_t i = 0; i < catalog->header.root_count; i++)
		report(FALLOW_SNAPSHOT_ROOT, catalog_name(catalog, tables->roots[i].name), data);
	for (size_t i = 0; i < catalog->header.class_count; i++)
		report(FALLOW_SNAPSHOT_CLASS, catalog_name(catalog, tables->classes[i].name), data);
	for (size_t i = 0; i < catalog->header.native_count; i++)
		report(FALLOW_SNAPSHOT_NATIVE, catalog_name(catalog, tables->natives[i].name),
		       data);
}

int fallow_snapshot_inspect(const char *path, struct fallow_snapshot_info *info,
			    inspect_report *report, void *data, struct fallow_error *error)
{
	struct catalog catalog;
	int result = catalog_open(&catalog, path, error);

	if (!result) {
		const struct fallow_snapshot_info found = catalog_info(&catalog);

		if (sized_copy_out(info ? &info->size : NULL, &found.size))
			result = error_set(
				error, -EINVAL,
				"the size of struct fallow_snapshot_info has not been set");
	}
	if (!result && report)
		inspect_names(&catalog, report, data);
	catalog_close(&catalog);
	return result;
}

static int inspect_check_sites(const struct catalog *catalog, struct fallow_error *error)
{
	struct fallow_error fault = { 0 };

	free(catalog_read_sites(catalog, &fault));
	if (fault.code && error)
		*error = fault;
	return -fault.code;
}

int fallow_snapshot_verify(const char *path, struct fallow_error *error)
{
	struct catalog catalog;
	int result = catalog_open(&catalog, path, error);

	if (!result)
		result = crew_read_all(&catalog, NULL, error);
	if (!result && catalog.placement.address)
		result = inspect_check_sites(&catalog, error);
	catalog_close(&catalog);
	return result;
}
