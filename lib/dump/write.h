/* SPDX-License-Identifier: MIT */
/* The steps of fallow_profile_write(), for fallowctl: a copy may be saved after its process has ended. */
#ifndef FALLOW_DUMP_WRITE_H
#define FALLOW_DUMP_WRITE_H

#include <fallow/profile.h>

#include "dump/profile.h"

struct profile_destination {
	const char *path;
	enum fallow_profile_format format;
	bool is_hasty; /* it leaves out lines and inlined functions, which take most of the time and memory */
	/* If not NULL, is asked at the last moment. False leaves the old file, and gives -ECANCELED. */
	bool (*is_wanted)(void *data);
	void *data;
};

/* Sets *@copy, to NULL on a failure. @window is as for profile_open(). */
PRIVATE_API int fallow_profile_copy_take(struct profile **copy, pid_t pid, struct window window,
					 struct fallow_error *error);

/* Brings *@copy, which may be NULL, up to process @pid's @mirror. It is NULL after a failure. */
PRIVATE_API int fallow_profile_copy_catch_up(struct profile **copy, pid_t pid,
					     struct mirror_view mirror);

/* A copy can be saved once. */
PRIVATE_API int fallow_profile_copy_save(struct profile *copy, const struct profile_destination *to,
					 struct fallow_error *error);

/* Also takes NULL. */
PRIVATE_API void fallow_profile_copy_free(struct profile *copy);

#endif
