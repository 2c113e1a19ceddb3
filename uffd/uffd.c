/* SPDX-License-Identifier: MIT */
/* The userfaultfd system call and its ioctls. */
#include "uffd/uffd.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include "base/files/io.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/settings.h"

/* From Linux 6.1 and 6.8, which may be newer than the headers. */
#ifndef USERFAULTFD_IOC_NEW
#define USERFAULTFD_IOC_NEW _IO(UFFDIO, 0x00)
#endif
#ifndef UFFDIO_MOVE
#define UFFD_FEATURE_MOVE (1 << 16)
#define UFFDIO_MOVE _IOWR(UFFDIO, 0x05, struct uffdio_copy)
#endif

#define MOVE_MODE_ALLOW_SRC_HOLES (1U << 1)

#define FEATURE_WP_UNPOPULATED (1U << 13)
#define FEATURE_WP_ASYNC (1U << 15)

static int uffd_ioctl(const struct uffd *uffd, enum inject_call call, unsigned long request,
		      void *argument)
{
	int error = inject_failure(call);

	return error ? error : (int)sys_call(SYS_ioctl, uffd->fd, request, argument);
}

bool uffd_is_allowed(void)
{
	if (settings.pager == SETTINGS_PAGER_UFFD || settings.pager == SETTINGS_PAGER_FAULTS)
		return !seccomp_has_tightened();
	return settings.pager != SETTINGS_PAGER_OFF && !seccomp_is_active();
}

int uffd_open_device(void)
{
	return io_open("/dev/userfaultfd", O_RDWR);
}

static int uffd_create(int kept_device, int flags)
{
	int fd = inject_failure(INJECT_UFFD_OPEN);
	int device;

	if (fd)
		return fd;
	fd = (int)sys_call(SYS_userfaultfd, flags);
	if (fd != -EPERM)
		return fd;
	/* Access to the device grants what the system call keeps for the privileged. */
	device = kept_device >= 0 ? kept_device : uffd_open_device();
	if (device < 0)
		return fd;
	fd = (int)sys_call(SYS_ioctl, device, USERFAULTFD_IOC_NEW, flags);
	if (device != kept_device)
		io_close(device);
	return fd;
}

static int uffd_open_with(struct uffd *uffd, int device, int flags, uint64_t features)
{
	struct uffdio_api api = { .api = UFFD_API, .features = features };
	const int fd = uffd_create(device, flags);
	const int error = fd < 0 ? fd : (int)sys_call(SYS_ioctl, fd, UFFDIO_API, &api);

	if (error)
		io_close(fd);
	uffd->fd = error ? error : fd;
	uffd->can_move = !error && (features & UFFD_FEATURE_MOVE);
	return error;
}

int uffd_open_through(int device, struct uffd *uffd, enum uffd_kind kind)
{
	static const uint64_t features[] = {
		[UFFD_WITH_CHANGES] = UFFD_FEATURE_MOVE | UFFD_FEATURE_EVENT_REMOVE |
				      UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP,
		[UFFD_FOR_MOVING] = UFFD_FEATURE_MOVE | UFFD_FEATURE_PAGEFAULT_FLAG_WP,
		[UFFD_FOR_TRACKING] = FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED,
		[UFFD_UNATTENDED] = UFFD_FEATURE_SIGBUS,
	};
	const int flags =
		O_CLOEXEC | O_NONBLOCK | (kind >= UFFD_USER_FAULTS ? UFFD_USER_MODE_ONLY : 0);
	/* A kind that requires no feature gets moves if the kernel has them. */
	const int error = uffd_open_with(uffd, device, flags,
					 features[kind] ? features[kind] : UFFD_FEATURE_MOVE);

	return error == -EINVAL && !features[kind] ? uffd_open_with(uffd, device, flags, 0) : error;
}

int uffd_open(struct uffd *uffd, enum uffd_kind kind)
{
	return uffd_open_through(-1, uffd, kind);
}

void uffd_close(const struct uffd *uffd)
{
	io_close(uffd->fd);
}

static struct uffdio_range uffd_range(struct span span)
{
	return (struct uffdio_range){ .start = (uintptr_t)span.start, .len = span.size };
}

static int uffd_register_in_mode(const struct uffd *uffd, struct span span, uint64_t mode)
{
	struct uffdio_register request = { .range = uffd_range(span), .mode = mode };

	return uffd_ioctl(uffd, INJECT_UFFD_REGISTER, UFFDIO_REGISTER, &request);
}

int uffd_register(const struct uffd *uffd, struct span span)
{
	return uffd_register_in_mode(uffd, span, UFFDIO_REGISTER_MODE_MISSING);
}

int uffd_register_for_moving(const struct uffd *uffd, struct span span)
{
	return uffd_register_in_mode(uffd, span, UFFDIO_REGISTER_MODE_WP);
}

int uffd_protect(const struct uffd *uffd, struct span span)
{
	struct uffdio_writeprotect protection = { uffd_range(span), UFFDIO_WRITEPROTECT_MODE_WP };
	int error = uffd_register_in_mode(uffd, span, UFFDIO_REGISTER_MODE_WP);

	if (error)
		return error;
	/* tracker_arm() would skip a page that an earlier, lost userfaultfd left looking protected. */
	error = (int)sys_call(SYS_ioctl, uffd->fd, UFFDIO_WRITEPROTECT, &protection);
	if (error)
		uffd_unregister(uffd, span);
	return error;
}

int uffd_unregister(const struct uffd *uffd, struct span span)
{
	struct uffdio_range range = uffd_range(span);

	return uffd_ioctl(uffd, INJECT_UFFD_UNREGISTER, UFFDIO_UNREGISTER, &range);
}

int uffd_wake(const struct uffd *uffd, struct span span)
{
	struct uffdio_range range = uffd_range(span);

	return uffd_ioctl(uffd, INJECT_UFFD_WAKE, UFFDIO_WAKE, &range);
}

/* UFFDIO_MOVE's argument is laid out as UFFDIO_COPY's is. */
static int uffd_transfer(const struct uffd *uffd, enum inject_call call, unsigned long request,
			 uint64_t mode, struct span to, const char *from, size_t *done)
{
	struct uffdio_copy transfer;
	int error;

	/* Partial progress comes back as EAGAIN; the next try names what stopped it. */
	*done = 0;
	do {
		transfer = (struct uffdio_copy){
			.dst = (uintptr_t)(to.start + *done),
			.src = (uintptr_t)(from + *done),
			.len = to.size - *done,
			.mode = mode,
		};
		error = uffd_ioctl(uffd, call, request, &transfer);
		if (transfer.copy > 0)
			*done += (size_t)transfer.copy;
	} while (error == -EAGAIN && transfer.copy > 0);
	return error;
}

int uffd_move(const struct uffd *uffd, struct span to, char *from, size_t *done)
{
	return uffd_transfer(uffd, INJECT_UFFD_MOVE, UFFDIO_MOVE, 0, to, from, done);
}

int uffd_move_with_holes(const struct uffd *uffd, struct span to, char *from, size_t *done)
{
	return uffd_transfer(uffd, INJECT_UFFD_MOVE, UFFDIO_MOVE, MOVE_MODE_ALLOW_SRC_HOLES, to,
			     from, done);
}

int uffd_copy(const struct uffd *uffd, struct span to, char *from, size_t *done)
{
	return uffd_transfer(uffd, INJECT_UFFD_COPY, UFFDIO_COPY, 0, to, from, done);
}

int uffd_zero(const struct uffd *uffd, struct span to, size_t *done)
{
	struct uffdio_zeropage request = { .range = uffd_range(to) };
	const int error = uffd_ioctl(uffd, INJECT_UFFD_ZERO, UFFDIO_ZEROPAGE, &request);

	*done = request.zeropage > 0 ? (size_t)request.zeropage : 0;
	return error;
}

/* The kernel looks for that before it finds the range empty. */
bool uffd_awaits_event(const struct uffd *uffd)
{
	size_t done;

	return uffd_zero(uffd, (struct span){ 0 }, &done) == -EAGAIN;
}

int uffd_read(const struct uffd *uffd, struct uffd_message *message)
{
	struct uffd_msg raw = { 0 };
	long got = inject_failure(INJECT_UFFD_READ);

	if (!got)
		got = sys_call(SYS_read, uffd->fd, &raw, sizeof(raw));
	if (got < 0)
		return (int)got;
	switch (raw.event) {
	case UFFD_EVENT_PAGEFAULT:
		message->event = UFFD_FAULTED;
		message->span = (struct span){ (char *)raw.arg.pagefault.address, geometry_page() };
		return 0;
	case UFFD_EVENT_REMOVE:
	case UFFD_EVENT_UNMAP:
		message->event = raw.event == UFFD_EVENT_UNMAP ? UFFD_UNMAPPED : UFFD_DISCARDING;
		message->span =
			span_between((char *)raw.arg.remove.start, (char *)raw.arg.remove.end);
		return 0;
	case UFFD_EVENT_REMAP:
		message->event = UFFD_REMAPPED;
		message->span = (struct span){ (char *)raw.arg.remap.from, raw.arg.remap.len };
		message->destination = (char *)raw.arg.remap.to;
		return 0;
	default:
		return -EPROTO;
	}
}
