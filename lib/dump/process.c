/* SPDX-License-Identifier: MIT */
/* Reads a process, and finds its debug descriptor among the notes of the files that it has mapped. */
#include "dump/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/error.h"
#include "base/files/io.h"
#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "dump/mapped-file.h"
#include "dump/stats_client.h"

#define SEGMENTS_MAX 64
#define NOTES_MAX 64

static int process_open_as(const struct process *process, const char *name, int access)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/%s", (int)process->reader, name);
	return io_open(path, access);
}

int process_open_file(const struct process *process, const char *name)
{
	return process_open_as(process, name, O_RDONLY);
}

/* Makes 0 or a negative errno of the result of copying @size bytes. */
static int process_judge(long copied, size_t size)
{
	if (copied == (long)size)
		return 0;
	if (!copied)
		return -ESRCH;
	return copied > 0 || copied == -EIO || copied == -EINVAL ? -EFAULT : (int)copied;
}

/*
 * process_vm_readv() pins what it reads, and so gives the process its own copy of each page that a
 * fork had left shared. It is only for a process that reads itself and may not open its own file.
 */
int process_read(const struct process *process, struct span to, const void *from)
{
	const struct iovec here = { to.start, to.size }, there = { (void *)from, to.size };
	const int result = process_judge(
		process->memory >= 0 ?
			sys_call(SYS_pread64, process->memory, to.start, to.size, from) :
			sys_call(SYS_process_vm_readv, process->reader, &here, 1L, &there, 1L, 0L),
		to.size);

	ASSERT(process->memory >= 0 || process->pid == getpid());
	if (result)
		memset(to.start, 0, to.size);
	return result;
}

/* The file stands for one address space, so a program that has since taken over the id is safe. */
int process_write(const struct process *process, struct span from, void *to)
{
	long copied;

	ASSERT(!process->through_server);
	if (process->pid == getpid()) {
		memcpy(to, from.start, from.size);
		return 0;
	}
	copied = sys_call(SYS_pwrite64, process->memory, from.start, from.size, to);
	return copied == -EBADF ? -EPERM : process_judge(copied, from.size);
}

/* A security module or a read-only /proc may allow reading alone. */
static int process_open_memory(struct process *process)
{
	process->memory = process_open_as(process, "mem", O_RDWR);
	if (process->memory < 0)
		process->memory = process_open_file(process, "mem");
	return process->memory < 0 ? process->memory : 0;
}

void process_close(struct process *process)
{
	io_close(process->memory);
	process->memory = -EBADF;
}

static bool process_has_gone(const struct process *process)
{
	struct proc_sizes sizes;
	const int result = proc_read_sizes(process->reader, &sizes);

	return result == -ENOENT || result == -ESRCH;
}

int process_blame(const struct process *process, int code, struct fallow_error *error)
{
	const bool is_refused = code == -EACCES || code == -EPERM;

	/* The files of a process that has exited are root's, and a stats server's silence does not say why. */
	if (code == -ENOENT || code == -ESRCH ||
	    ((is_refused || process->through_server) && process_has_gone(process)))
		return error_set(error, -ESRCH, "there is no process %d", (int)process->pid);
	if (is_refused)
		return error_set(
			error, -EPERM,
			"reading process %d takes the right to debug it: be root, or its own user "
			"if it is dumpable and kernel.yama.ptrace_scope allows (see man fallowctl)",
			(int)process->pid);
	if (code == -ETIMEDOUT)
		return error_set(
			error, code,
			"process %d does not answer: root can read it even if it is stopped",
			(int)process->pid);
	return error_set(error, code, "cannot read process %d: %s", (int)process->pid,
			 message_error(code));
}

/* A file as the process has mapped it. */
struct image {
	const struct process *process;
	struct mapped_file file;
	int fd; /* or a negative errno */
};

/* As process_read(), but from the file if that has all of it. */
static int image_read(const struct image *image, struct span to, const char *from)
{
	const struct span mapped = image->file.span;

	if (image->fd >= 0 && span_contains(mapped, from) &&
	    sys_call(SYS_pread64, image->fd, to.start,
		     size_min(to.size, (size_t)(span_end(mapped) - from)),
		     image->file.offset + (size_t)(from - mapped.start)) == (long)to.size)
		return 0;
	return process_read(image->process, to, from);
}

static const char *image_search_notes(const struct image *image, const char *at,
				      const ElfW(Phdr) * segment)
{
	const size_t alignment = segment->p_align == 8 ? 8 : 4;
	const char *end = at + segment->p_memsz;
	struct debug_note {
		ElfW(Nhdr) header;
		char name[8];
		int32_t distance;
	} note;

	for (size_t i = 0; i < NOTES_MAX && at < end && !image_read(image, SPAN_OF(&note), at);
	     i++) {
		if (note.header.n_type == DEBUG_NOTE_TYPE &&
		    memcmp(note.name, DEBUG_NOTE_NAME, sizeof(DEBUG_NOTE_NAME)) == 0)
			return at + offsetof(struct debug_note, distance) + note.distance;
		at += align_up(align_up(sizeof(note.header) + note.header.n_namesz, alignment) +
				       note.header.n_descsz,
			       alignment);
	}
	return NULL;
}

/* Returns -ENOEXEC if the file has no debug descriptor. */
static int image_search(const struct image *image, struct debug_descriptor *found)
{
	const char *start = image->file.span.start;
	uintptr_t bias = UINTPTR_MAX;
	ElfW(Ehdr) header;
	const int result = image_read(image, SPAN_OF(&header), start);

	if (result && result != -EFAULT)
		return result;
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	for (size_t i = 0; i < size_min(header.e_phnum, SEGMENTS_MAX); i++) {
		const char *place = NULL;
		ElfW(Phdr) segment;

		image_read(image, SPAN_OF(&segment), start + header.e_phoff + i * sizeof(segment));
		if (segment.p_type == PT_LOAD && !segment.p_offset)
			bias = (uintptr_t)start - segment.p_vaddr;
		if (segment.p_type == PT_NOTE && bias != UINTPTR_MAX)
			place = image_search_notes(image, (char *)(bias + segment.p_vaddr),
						   &segment);
		if (place && !PROCESS_READ(image->process, found, place))
			return 0;
	}
	return -ENOEXEC;
}

/*
 * Calls @visit on each private mapping of a file that holds @address, or if that is NULL on each that
 * starts a file. Returns its first nonzero result, 0, or a negative errno.
 */
static int process_visit_images(const struct process *process, const void *address,
				int (*visit)(const struct image *image, void *data), void *data)
{
	const int fd = process_open_file(process, "maps");
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	struct image image = { .process = process };
	size_t capacity = 0;
	char *line = NULL;
	int result = 0;

	if (!maps) {
		io_close(fd);
		return fd < 0 ? fd : -ENOMEM;
	}
	while (!result && getline(&line, &capacity, maps) > 0) {
		if (!mapped_file_parse(&image.file, line) ||
		    (address ? !span_contains(image.file.span, address) : image.file.offset != 0))
			continue;
		image.fd = mapped_file_open(&image.file, process->reader);
		result = visit(&image, data);
		io_close(image.fd);
	}
	free(line);
	(void)fclose(maps);
	return result;
}

struct constant {
	struct span to;
	const char *from;
};

static int process_copy_constant(const struct image *image, void *data)
{
	const struct constant *constant = data;

	return image_read(image, constant->to, constant->from) ?: 1;
}

/* The stats server reads its own process, and may not allocate. */
int process_read_constant(const struct process *process, struct span to, const void *from)
{
	if (from && process->pid != getpid() &&
	    process_visit_images(process, from, process_copy_constant,
				 &(struct constant){ to, from }) > 0)
		return 0;
	return process_read(process, to, from);
}

static bool process_is_understood(const struct debug_descriptor *found)
{
	return memcmp(&found->release, &debug_descriptor.release,
		      sizeof(debug_descriptor.release)) == 0;
}

/* Ranks a copy of Fallow by its bytes in use. One that is mapped but not loaded gets 0. */
static size_t process_rank(const struct process *process, const struct debug_descriptor *found)
{
	struct pool accounts;

	if (!process_is_understood(found))
		return 1;
	return PROCESS_READ(process, &accounts, found->pool) ? 0 : 2 + accounts.used;
}

struct candidate {
	size_t rank;
	struct debug_descriptor *descriptor;
};

static int process_consider(const struct image *image, void *data)
{
	struct candidate *best = data;
	struct debug_descriptor found;
	const int result = image_search(image, &found);
	const size_t rank = result ? 0 : process_rank(image->process, &found);

	if (rank > best->rank) {
		best->rank = rank;
		*best->descriptor = found;
	}
	return result == -ENOEXEC ? 0 : result;
}

/* A program may have a static copy beside the shared one. Returns -ENODATA if the thread has exited. */
static int process_search_maps(struct process *process)
{
	struct candidate best = { 0, &process->descriptor };
	const int result = process_visit_images(process, NULL, process_consider, &best);

	if (best.rank)
		return 0;
	if (result)
		return result;
	/* An exit cuts the list short. */
	return process_has_gone(process) ? -ENODATA : -ENOEXEC;
}

static int process_search_threads(struct process *process)
{
	const struct dirent *task;
	int result = -ENODATA;
	char path[32];
	DIR *tasks;

	(void)snprintf(path, sizeof(path), "/proc/%d/task", (int)process->pid);
	tasks = opendir(path);
	if (!tasks)
		return -errno;
	while (result == -ENODATA && (task = readdir(tasks))) {
		process->reader = (pid_t)strtol(task->d_name, NULL, 10);
		if (!process->reader || process_has_gone(process))
			continue;
		process_close(process);
		result = process_open_memory(process) ?: process_search_maps(process);
	}
	closedir(tasks);
	return result;
}

static int process_open_other(struct process *process, struct fallow_error *error)
{
	const char *own = debug_descriptor.release.version;
	char *version = process->descriptor.release.version;
	int result = process_search_threads(process);
	const pid_t pid = process->pid;

	if (result == -EACCES || result == -EPERM) {
		process_close(process);
		process->through_server = true;
		result = stats_client_fetch(pid, STATS_RELEASE,
					    SPAN_OF(&process->descriptor.release));
	}
	if (result == -ENODATA)
		return error_set(error, -ESRCH, "process %d has exited, or is the kernel's",
				 (int)pid);
	if (result == -ENOEXEC)
		return error_set(error, result, "process %d is not running Fallow", (int)pid);
	if (result)
		return process_blame(process, result, error);
	if (process_is_understood(&process->descriptor))
		return 0;
	version[sizeof(debug_descriptor.release.version) - 1] = '\0';
	version[strspn(version, "0123456789.-+abcdefghijklmnopqrstuvwxyz")] = '\0';
	return error_set(
		error, -EPROTO,
		"process %d runs Fallow %s, and this is %s%s: use the fallowctl that came with it",
		(int)pid, version, strcmp(version, own) == 0 ? "another build of " : "", own);
}

int process_open(struct process *process, pid_t pid, struct fallow_error *error)
{
	int result = 0;

	*process = (struct process){ pid ?: getpid(), gettid(), debug_descriptor, false, -EBADF };
	if (process->pid == getpid())
		process->memory = io_open("/proc/thread-self/mem", O_RDONLY);
	else if ((result = process_open_other(process, error)))
		process_close(process);
	return result;
}
