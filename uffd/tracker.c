/* SPDX-License-Identifier: MIT */
/* Write tracking through UFFD_FEATURE_WP_ASYNC and PAGEMAP_SCAN, both from Linux 6.7. */
#include "uffd/tracker.h"

#include <fcntl.h>

#include "base/files/io.h"
#include "base/kernel/inject.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "uffd/scan.h"
#include "uffd/uffd.h"

/* The host, or another heap, may open the same pagemap under the same number. Scans ignore offsets. */
static int tracker_open_pagemap(struct tracker *tracker)
{
	const int error =
		guarded_fd_adopt(&tracker->pagemap, io_open("/proc/thread-self/pagemap", O_RDONLY));

	return error ? error : guarded_fd_brand(&tracker->pagemap);
}

/* A filter may kill the process for any of these calls. */
static bool tracker_is_allowed(void)
{
	return settings.tracking == SETTINGS_AUTO ?
		       !seccomp_is_active() :
		       settings.tracking == SETTINGS_ON && !seccomp_is_expected();
}

int tracker_open(struct tracker *tracker)
{
	struct uffd uffd;
	int error;

	if (!tracker_is_allowed() || seccomp_has_tightened())
		return -EOPNOTSUPP;
	error = fork_arm();
	if (!error)
		error = uffd_open(&uffd, UFFD_FOR_TRACKING);
	if (!error)
		error = guarded_fd_adopt(&tracker->uffd, uffd.fd);
	if (!error)
		error = tracker_open_pagemap(tracker);
	tracker->is_open = true;
	tracker->generation = fork_generation();
	if (error)
		tracker_close(tracker);
	return error == -EINVAL || error == -ENOSYS || error == -EPERM ? -EOPNOTSUPP : error;
}

/* In a child the fds would act on the parent. */
bool tracker_is_sound(const struct tracker *tracker)
{
	fork_notice();
	return tracker->is_open && tracker->generation == fork_generation() &&
	       tracker_is_allowed() && guarded_fd_is_intact(&tracker->uffd) &&
	       guarded_fd_is_intact(&tracker->pagemap);
}

void tracker_close(struct tracker *tracker)
{
	/* Under a new filter the fds stay open. The kernel goes on noting writes, to no harm. */
	if (!seccomp_is_expected()) {
		guarded_fd_close(&tracker->uffd);
		guarded_fd_close(&tracker->pagemap);
	}
	*tracker = (struct tracker){ 0 };
}

int tracker_add(const struct tracker *tracker, struct span span)
{
	return uffd_protect(&(struct uffd){ .fd = tracker->uffd.number }, span);
}

void tracker_remove(const struct tracker *tracker, struct span span)
{
	uffd_unregister(&(struct uffd){ .fd = tracker->uffd.number }, span);
}

static long tracker_call(const struct tracker *tracker, struct scan_request *request)
{
	int error = inject_failure(INJECT_PAGEMAP_SCAN);

	return error ? error : sys_call(SYS_ioctl, tracker->pagemap.number, SCAN, request);
}

int tracker_arm(const struct tracker *tracker, struct span span)
{
	struct scan_request request =
		scan_request(span, PAGE_WRITTEN, SCAN_REQUIRE_TRACKING | SCAN_REARM);
	long result = tracker_call(tracker, &request);

	return result < 0 ? (int)result : 0;
}

int tracker_scan(const struct tracker *tracker, struct span span, enum tracker_scanning how,
		 bool (*found)(struct span pages, void *data), void *data)
{
	struct scan_request request =
		scan_request(span, PAGE_WRITTEN,
			     SCAN_REQUIRE_TRACKING | (how == TRACKER_REARM ? SCAN_REARM : 0));
	struct scan_run runs[128] = { 0 };

	request.runs = (uintptr_t)runs;
	request.run_count = ARRAY_SIZE(runs);
	while (request.start < request.end) {
		const long count = tracker_call(tracker, &request);

		if (count < 0)
			return (int)count;
		if (request.stopped_at <= request.start)
			return -EPROTO;
		request.start = request.stopped_at;
		for (long i = 0; i < count; i++) {
			if (!found(span_between((char *)runs[i].start, (char *)runs[i].end), data))
				return -ECANCELED;
			/* Some kernels say that they stopped before the last run that they report. */
			request.start = size_max(request.start, runs[i].end);
		}
	}
	return 0;
}
