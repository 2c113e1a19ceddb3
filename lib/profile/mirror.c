/* SPDX-License-Identifier: MIT */
/* Keeps the mirror. A child inherits its parent's mapping, and stops writing there as the fork is noticed. */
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
	struct mirror *_Atomic head;  /* NULL while it moves, for a child's sake */
	size_t size;		      /* of the mapping */
	struct mirror *_Atomic flags; /* its first page again, which never moves */
	/* Of the process that it is for. */
	_Atomic unsigned int generation;
	_Atomic pid_t pid;
	_Atomic pid_t outer_pid;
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
	if (start < 0) {
		mirrored.head = head;
		return NULL;
	}
	mirrored.size = size;
	mirrored.head = (struct mirror *)start;
	if (sys_call(SYS_madvise, start + (long)old_size, size - old_size, MADV_POPULATE_WRITE))
		return NULL;
	return mirrored.head;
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

static struct mirror *mirror_own_flags(void)
{
	if (!mirrored.flags)
		return NULL;
	fork_notice();
	return mirrored.generation == fork_generation() ? mirrored.flags : NULL;
}

void mirror_retire(void)
{
	struct mirror *flags = mirror_own_flags();

	if (flags)
		flags->retirements++;
}

/* Under a late filter getpid() may be fatal, and without it this might be the child of vfork(). */
static bool mirror_note_leaving(bool would_retire)
{
	const bool is_sure = mirrored.flags && !(seccomp_is_expected() && seccomp_has_arrived());
	struct mirror *flags;

	if ((is_sure && mirrored.pid != sys_call(SYS_getpid)) || !(flags = mirror_own_flags()))
		return false;
	if (is_sure && would_retire)
		flags->retirements++;
	else
		flags->may_have_left = true;
	return is_sure && would_retire;
}

bool fallow_mirror_begin_exec(void)
{
	return mirror_note_leaving(true);
}

void fallow_mirror_end_exec(bool has_retired)
{
	struct mirror *flags = has_retired ? mirror_own_flags() : NULL;

	if (flags)
		flags->retirements--;
}

void fallow_mirror_note_exit(void)
{
	mirror_note_leaving(false);
}

pid_t mirror_process_id(void)
{
	return mirror_own_flags() ? mirrored.outer_pid : 0;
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

static struct span mirror_first_page(struct mirror *head)
{
	return (struct span){ (char *)head, geometry_page() };
}

static void mirror_fill(int file, unsigned int generation)
{
	struct mirror *inherited = atomic_exchange(&mirrored.flags, NULL);
	char *flags;

	if (inherited)
		sys_unmap(mirror_first_page(inherited));
	mirror_drop();
	mirrored.generation = generation;
	mirrored.pid = (pid_t)sys_call(SYS_getpid);
	mirrored.outer_pid = 0;
	mirrored.size = align_up(profile_store.used, GROWTH_STEP);
	mirrored.head = mirror_map(file, mirrored.size);
	if (!mirrored.head || sys_alias(mirror_first_page(mirrored.head), &flags)) {
		mirror_drop();
		return;
	}
	mirrored.flags = (struct mirror *)(void *)flags;
	mirror_update((struct span){ profile_store.mapping.start + PROFILE_STORE_FIRST,
				     profile_store.used - PROFILE_STORE_FIRST });
	mirror_update_moments();
}

/* Another thread may be about to write to the flags, and while they were mapped the whole file would stay. */
static void mirror_abandon(void)
{
	struct span flags = mirror_first_page(mirrored.flags);

	lock_acquire(&profile_store.lock);
	mirror_drop();
	lock_release(&profile_store.lock);
	if (flags.start)
		sys_map(&flags, SYS_PLACE_OVER);
}

/* Where anything fails, or a filter might kill for these calls, the watcher still has the copies that it takes. */
void mirror_open(void)
{
	static _Atomic unsigned int tried; /* one more than the last generation that did */
	const unsigned int generation = fork_generation();
	bool is_filled;
	pid_t id;
	int file;

	if (!settings.profile_key || !profile_store.is_lasting || tried == generation + 1 ||
	    atomic_exchange(&tried, generation + 1) == generation + 1 ||
	    seccomp_filters_at_start() != settings.profile_filters || seccomp_has_arrived() ||
	    fork_arm())
		return;
	file = mirror_create();
	lock_acquire(&profile_store.lock);
	/* A signal handler may have forked, and then the file is the parent's. */
	if (generation == fork_generation())
		mirror_fill(file, generation);
	is_filled = mirror_own() && generation == fork_generation();
	lock_release(&profile_store.lock);
	if (is_filled && handover_send(file, &id))
		mirrored.outer_pid = id;
	else if (is_filled)
		mirror_abandon();
	io_close(file);
}

int fallow_mirror_rehearse(struct post_name post)
{
	const int file = mirror_create();
	struct mirror *head = mirror_map(file, GROWTH_STEP);

	handover_prepare(post);
	mirrored.size = GROWTH_STEP;
	if (!head || !mirror_reach(head, 2 * GROWTH_STEP) || !handover_send(file, &(pid_t){ 0 }))
		return -1;
	/* As a wait for the watcher's answer does. */
	sys_call(SYS_ppoll, NULL, 0, &(struct timespec){ 0 }, NULL, 0);
	return (int)seccomp_filters_at_start();
}
