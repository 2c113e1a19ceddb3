/* SPDX-License-Identifier: MIT */
/*
 * Writes perf's two formats. The file is opened for each record, so the host may close any fd. A
 * record is one appending write, so other JITs may share the map.
 */
#include "code/perf.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/atomic.h"
#include "code/machine.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_CODE_LOAD 0
#define FILE_FLAGS (O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

struct jitdump_header {
	uint32_t magic;
	uint32_t version;
	uint32_t size;
	uint32_t machine;
	uint32_t padding;
	uint32_t process;
	uint64_t time;
	uint64_t flags;
};

/* The name and then the code follow it. */
struct jitdump_load {
	uint32_t kind;
	uint32_t size;
	uint64_t time;
	uint32_t process;
	uint32_t thread;
	uint64_t mapped_at;
	uint64_t code_at;
	uint64_t code_size;
	uint64_t serial;
};

static char perf_path[PATH_MAX];
static _Atomic bool perf_is_on;
static bool perf_was_started;

static void perf_give_up(int error)
{
	if (atomic_exchange(&perf_is_on, false))
		message_warn("perf will lack the names of code: cannot write %s: %s", perf_path,
			     message_error(error));
}

/* Refuses any file but this user's own: anybody may have put one under that name in /tmp. */
static int perf_open(int flags)
{
	const int file = (int)sys_call(SYS_openat, AT_FDCWD, perf_path, flags | FILE_FLAGS, 0600);
	struct stat status;

	if (file < 0 || (!sys_call(SYS_fstat, file, &status) && S_ISREG(status.st_mode) &&
			 status.st_uid == geteuid() && status.st_nlink == 1))
		return file;
	io_close(file);
	return -EPERM;
}

static void perf_append(const struct iovec *parts, size_t count)
{
	const int file = perf_open(O_WRONLY);
	long left = file < 0 ? file : sys_call(SYS_writev, file, parts, count);

	io_close(file);
	if (left < 0)
		perf_give_up((int)left);
	for (size_t i = 0; i < count; i++)
		left -= (long)parts[i].iov_len;
	if (left)
		perf_give_up(-ENOSPC);
}

/* perf learns of the file by seeing it mapped as executable. */
static int perf_begin_dump(int file)
{
	const struct jitdump_header header = { .magic = JITDUMP_MAGIC,
					       .version = 1,
					       .size = sizeof(header),
					       .machine = MACHINE_ELF,
					       .process = (uint32_t)getpid(),
					       .time = clock_now() };
	const long mapped = sys_call(SYS_mmap, NULL, geometry_page(), PROT_READ | PROT_EXEC,
				     MAP_PRIVATE, file, 0);
	const int result = mapped < 0 ? (int)mapped : (int)sys_call(SYS_ftruncate, file, 0);

	return result ? result : io_write_all(file, (const char *)&header, sizeof(header));
}

void perf_start(void)
{
	const bool is_dump = settings.perf == SETTINGS_PERF_JITDUMP;
	char directory[PATH_MAX - 32] = "/tmp";
	int file, result;

	if (settings.perf == SETTINGS_PERF_OFF || perf_was_started)
		return;
	perf_was_started = true;
	if (is_dump && sys_call(SYS_getcwd, directory, sizeof(directory)) < 0)
		memcpy(directory, ".", sizeof("."));
	(void)snprintf(perf_path, sizeof(perf_path), is_dump ? "%s/jit-%d.dump" : "%s/perf-%d.map",
		       directory, (int)getpid());
	file = perf_open(O_RDWR | O_CREAT);
	result = file >= 0 && is_dump ? perf_begin_dump(file) : file;
	io_close(file);
	perf_is_on = true;
	if (result < 0)
		perf_give_up(result);
}

void perf_stop(void)
{
	perf_is_on = perf_was_started = false;
}

static void perf_append_line(const struct fallow_code *code)
{
	char line[1088];
	const size_t length =
		size_min((size_t)snprintf(line, sizeof(line), "%lx %zx %s\n",
					  (uintptr_t)code->start, code->size, code->name),
			 sizeof(line) - 1);

	/* A name must not start a line of its own. */
	for (size_t i = 0; i < length - 1; i++) {
		if ((unsigned char)line[i] < ' ')
			line[i] = '?';
	}
	perf_append(&(struct iovec){ line, length }, 1);
}

static void perf_append_load(const struct fallow_code *code)
{
	static _Atomic uint64_t serial;
	const size_t name_size = strlen(code->name) + 1;
	struct jitdump_load load = {
		.kind = JITDUMP_CODE_LOAD,
		.size = (uint32_t)(sizeof(load) + name_size + code->size),
		.time = clock_now(),
		.process = (uint32_t)getpid(),
		.thread = (uint32_t)gettid(),
		.mapped_at = (uintptr_t)code->start,
		.code_at = (uintptr_t)code->start,
		.code_size = code->size,
		.serial = relaxed_add(&serial, 1),
	};
	const struct iovec parts[] = { { &load, sizeof(load) },
				       { (void *)code->name, name_size },
				       { (void *)code->start, code->size } };

	perf_append(parts, ARRAY_SIZE(parts));
}

void perf_announce(const struct fallow_code *code)
{
	if (likely(!perf_is_on) || !code->name)
		return;
	if (settings.perf == SETTINGS_PERF_JITDUMP)
		perf_append_load(code);
	else
		perf_append_line(code);
}
