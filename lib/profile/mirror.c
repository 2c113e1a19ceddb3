/* SPDX-License-Identifier: MIT */
/* Keeps the mirror. A child leaves its parent's mapped, since a call that a signal has interrupted may be writing there. */
#include "profile/mirror.h"

#include <linux/memfd.h>
#include <string.h>
#include <sys/resource.h>

#include "base/files/io.h"
#include "base/kernel/geometry.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/fork.h"

#define GROWTH_STEP (64 * KIB)

static struct {
	struct span mapping;
	unsigned int generation; /* of the process that it is for */
} mirrored;

static struct mirror *mirror_head(void)
{
	return (struct mirror *)(void *)mirrored.mapping.start;
}

static bool mirror_is_ours(void)
{
	lock_assert_held(&profile_store.lock);
	return mirror_head() && mirrored.generation == fork_generation();
}

static bool mirror_is_current(void)
{
	return mirror_is_ours() && mirror_head()->state == MIRROR_CURRENT;
}

/* Its pages are populated here, since a fault that found no memory for one would be SIGBUS. */
static bool mirror_reach(size_t end)
{
	const struct span old = mirrored.mapping;
	const size_t size = align_up(end, GROWTH_STEP);
	long start;

	if (end <= old.size)
		return true;
	if (seccomp_is_expected() ||
	    (start = sys_call(SYS_mremap, old.start, old.size, size, MREMAP_MAYMOVE)) < 0)
		return false;
	mirrored.mapping = (struct span){ (char *)start, size };
	return !sys_call(SYS_madvise, (char *)start + old.size, size - old.size,
			 MADV_POPULATE_WRITE);
}

void mirror_update(struct span bytes)
{
	const size_t offset = (size_t)(bytes.start - profile_store.mapping.start);

	if (!mirror_is_current())
		return;
	if (!mirror_reach(profile_store.used)) {
		mirror_head()->state = MIRROR_STALE;
		return;
	}
	memcpy(mirrored.mapping.start + offset, bytes.start, bytes.size);
	memcpy(&mirror_head()->store, &profile_store, offsetof(struct profile_store, moments));
}

void mirror_update_moments(void)
{
	if (mirror_is_current())
		memcpy(&mirror_head()->store, &profile_store, sizeof(profile_store));
}

void mirror_retire(void)
{
	lock_acquire(&profile_store.lock);
	if (mirror_is_ours())
		mirror_head()->state = MIRROR_NEEDLESS;
	lock_release(&profile_store.lock);
}

/* It was the command's own process that began to listen. Another's socket would learn this one's addresses. */
static bool mirror_connect(int post)
{
	const struct sockaddr_un address =
		mirror_address(settings.profile_pid, settings.profile_key);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !sys_call(SYS_connect, post, &address, sizeof(address)) &&
	       !sys_call(SYS_getsockopt, post, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       peer.pid == settings.profile_pid;
}

/* Making a file longer than the limit would be SIGXFSZ. */
static struct mirror *mirror_map(int file)
{
	struct rlimit limit;
	long start;

	if (sys_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) ||
	    limit.rlim_cur < PROFILE_STORE_SIZE_MAX ||
	    sys_call(SYS_ftruncate, file, PROFILE_STORE_SIZE_MAX) ||
	    (start = sys_call(SYS_mmap, NULL, PROFILE_STORE_FIRST, PROT_READ | PROT_WRITE,
			      MAP_SHARED, file, 0L)) < 0)
		return NULL;
	if (!sys_call(SYS_madvise, start, PROFILE_STORE_FIRST, MADV_POPULATE_WRITE))
		return (struct mirror *)start;
	sys_call(SYS_munmap, start, PROFILE_STORE_FIRST);
	return NULL;
}

static void mirror_fill(struct mirror *mirror)
{
	mirror->size = sizeof(*mirror);
	io_read_text("/proc/self/cmdline", mirror->arguments, sizeof(mirror->arguments));
	lock_acquire(&profile_store.lock);
	mirrored = (typeof(mirrored)){ { (char *)mirror, PROFILE_STORE_FIRST }, fork_generation() };
	mirror_update((struct span){ profile_store.mapping.start + PROFILE_STORE_FIRST,
				     profile_store.used - PROFILE_STORE_FIRST });
	mirror_update_moments();
	lock_release(&profile_store.lock);
}

static bool mirror_send(int post, struct mirror_fds fds)
{
	union mirror_control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fds)),
						     .cmsg_level = SOL_SOCKET,
						     .cmsg_type = SCM_RIGHTS } };
	struct iovec key = { &settings.profile_key, sizeof(settings.profile_key) };
	const struct msghdr message = { .msg_iov = &key,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };

	memcpy(control.bytes + CMSG_LEN(0), &fds, sizeof(fds));
	return mirror_connect(post) && sys_call(SYS_sendmsg, post, &message, MSG_NOSIGNAL) > 0;
}

/* Where anything fails, or a filter might kill for these calls, the watcher still has the copies that it takes. */
void mirror_open(void)
{
	struct mirror_fds fds;
	struct mirror *mirror;
	int post;

	if (!settings.profile_key || !profile_store.is_lasting || seccomp_is_expected() ||
	    seccomp_is_active() || fork_arm())
		return;
	post = (int)sys_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	fds = (struct mirror_fds){ (int)sys_call(SYS_memfd_create, "fallow-profile", MFD_CLOEXEC),
				   (int)sys_call(SYS_pidfd_open, sys_call(SYS_getpid), 0) };
	if (fds.process >= 0 && (mirror = mirror_map(fds.file))) {
		mirror_fill(mirror);
		if (!mirror_send(post, fds))
			mirror_retire();
	}
	io_close(fds.process);
	io_close(fds.file);
	io_close(post);
}
