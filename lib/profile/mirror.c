/* SPDX-License-Identifier: MIT */
/* Keeps the mirror. A child inherits its parent's mapping, and stops writing there as the fork is noticed. */
#include "profile/mirror.h"

#include <linux/memfd.h>
#include <string.h>
#include <sys/resource.h>

#include "base/files/io.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/fork.h"

#define GROWTH_STEP (64 * KIB)

static struct {
	struct mirror
		*_Atomic head; /* NULL while it moves, for a signal handler's or a child's sake */
	size_t size;	       /* of the mapping */
	/* Of the process that it is for. */
	unsigned int generation;
	_Atomic pid_t pid;
} mirrored;

static struct mirror *mirror_own(void)
{
	lock_assert_held(&profile_store.lock);
	return mirrored.generation == fork_generation() ? mirrored.head : NULL;
}

/* Returns NULL if it cannot. New pages are populated, since a fault that found no memory would be SIGBUS. */
static struct mirror *mirror_reach(struct mirror *head, size_t end)
{
	const size_t old_size = mirrored.size, size = align_up(end, GROWTH_STEP);
	long start;

	if (end <= old_size)
		return head;
	if (seccomp_is_expected())
		return NULL;
	mirrored.head = NULL;
	start = sys_call(SYS_mremap, head, old_size, size, MREMAP_MAYMOVE);
	mirrored.size = start < 0 ? old_size : size;
	mirrored.head = head = start < 0 ? head : (struct mirror *)start;
	return start < 0 || sys_call(SYS_madvise, start + (long)old_size, size - old_size,
				     MADV_POPULATE_WRITE) ?
		       NULL :
		       head;
}

void mirror_update(struct span bytes)
{
	struct mirror *head = mirror_own();

	if (!head || head->is_stale)
		return;
	head = mirror_reach(head, profile_store.used);
	if (!head) {
		mirrored.head->is_stale = true;
		return;
	}
	memcpy((char *)head + (bytes.start - profile_store.mapping.start), bytes.start, bytes.size);
	memcpy(&head->store, &profile_store, offsetof(struct profile_store, moments));
}

void mirror_update_moments(void)
{
	struct mirror *head = mirror_own();

	if (head && !head->is_stale)
		memcpy(&head->store, &profile_store,
		       offsetof(struct profile_store, moments) +
			       profile_store.moment_count * sizeof(struct moment));
}

/* Under a late filter getpid() may be fatal, and without it this might be the child of vfork(). */
static void mirror_report(int retirements, bool may_have_left)
{
	const bool is_unsure = seccomp_late_filter == SECCOMP_ARRIVED,
		   must_lock = !lock_is_mine(&profile_store.lock);
	struct mirror *head;

	if (!mirrored.pid || (!is_unsure && mirrored.pid != sys_call(SYS_getpid)))
		return;
	fork_notice();
	lock_order_suspend();
	if (must_lock)
		lock_acquire(&profile_store.lock);
	head = mirror_own();
	if (head && (may_have_left || is_unsure))
		head->may_have_left = true;
	else if (head)
		head->retirements += retirements;
	if (must_lock)
		lock_release(&profile_store.lock);
	lock_order_resume();
}

void mirror_retire(void)
{
	mirror_report(1, false);
}

void mirror_recall(void)
{
	mirror_report(-1, false);
}

void fallow_mirror_note_leaving(void)
{
	mirror_report(0, true);
}

/* It is as long as any store, or as the limit on file size allows: passing that would be SIGXFSZ. */
static int mirror_create(void)
{
	struct rlimit limit;
	const int file =
		(int)sys_call(SYS_memfd_create, "fallow-profile", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (!sys_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) &&
	    !sys_call(SYS_ftruncate, file, size_min(limit.rlim_cur, PROFILE_STORE_SIZE_MAX)))
		return file;
	io_close(file);
	return -1;
}

/* Populating fails past the end of the file. */
static struct mirror *mirror_map(int file, size_t size)
{
	const long start =
		sys_call(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0L);
	struct mirror *head = (struct mirror *)start;

	if (start < 0)
		return NULL;
	if (sys_call(SYS_madvise, start, size, MADV_POPULATE_WRITE)) {
		sys_call(SYS_munmap, start, size);
		return NULL;
	}
	head->size = sizeof(*head);
	io_read_text("/proc/self/cmdline", head->arguments, sizeof(head->arguments));
	return head;
}

static void mirror_drop(void)
{
	struct mirror *head = atomic_exchange(&mirrored.head, NULL);

	lock_assert_held(&profile_store.lock);
	if (head)
		sys_call(SYS_munmap, head, mirrored.size);
}

static void mirror_fill(int file)
{
	mirror_drop();
	mirrored.size = align_up(profile_store.used, GROWTH_STEP);
	mirrored.pid = (pid_t)sys_call(SYS_getpid);
	mirrored.head = mirror_map(file, mirrored.size);
	mirror_update((struct span){ profile_store.mapping.start + PROFILE_STORE_FIRST,
				     profile_store.used - PROFILE_STORE_FIRST });
	mirror_update_moments();
}

/* Where anything fails, or a filter might kill for these calls, the watcher still has the copies that it takes. */
void mirror_open(void)
{
	static _Atomic unsigned int tried; /* one more than the last generation that did */
	const unsigned int generation = fork_generation();
	bool is_filled;
	int file;

	if (!settings.profile_key || !profile_store.is_lasting || tried == generation + 1 ||
	    atomic_exchange(&tried, generation + 1) == generation + 1 ||
	    seccomp_filters_at_start() != settings.profile_filters || seccomp_has_arrived() ||
	    fork_arm())
		return;
	file = mirror_create();
	lock_acquire(&profile_store.lock);
	/* A signal handler may have forked, and then the file is the parent's. */
	if (generation == fork_generation()) {
		mirrored.generation = generation;
		mirror_fill(file);
	}
	is_filled = mirror_own() && generation == fork_generation();
	lock_release(&profile_store.lock);
	if (is_filled && !handover_send(file)) {
		lock_acquire(&profile_store.lock);
		mirror_drop();
		lock_release(&profile_store.lock);
	}
	io_close(file);
}

int fallow_mirror_rehearse(struct post_name post)
{
	const int file = mirror_create();
	struct mirror *head = mirror_map(file, GROWTH_STEP);

	handover_prepare(post);
	mirrored.size = GROWTH_STEP;
	/* A process that knows the listener by its id would not ask for its own user. */
	return head && mirror_reach(head, 2 * GROWTH_STEP) && sys_call(SYS_geteuid) >= 0 &&
			       handover_send(file) ?
		       (int)seccomp_filters_at_start() :
		       -1;
}
