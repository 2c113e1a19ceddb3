/* SPDX-License-Identifier: MIT */
/* A stream over the store's output. */
#include "store/sink.h"

#include <fcntl.h>
#include <poll.h>

#include "base/error.h"
#include "base/files/io.h"
#include "base/files/replace.h"
#include "base/kernel/sys.h"
#include "base/message.h"

/* An inherited file descriptor may be one that does not block. */
static int sink_send(int fd, const char *bytes, size_t size)
{
	while (size) {
		const long written = sys_call(SYS_write, fd, bytes, size);

		if (written == -EAGAIN)
			sys_call(SYS_ppoll, &(struct pollfd){ .fd = fd, .events = POLLOUT }, 1,
				 NULL, NULL, 0);
		else if (written < 0 && written != -EINTR)
			return (int)written;
		if (written > 0) {
			bytes += written;
			size -= (size_t)written;
		}
	}
	return 0;
}

static int sink_append(struct sink *sink, const char *bytes, size_t size)
{
	if (sink->is_stream)
		return sink_send(sink->fd, bytes, size);
	if (!replace_allows_size(sink->output.size + size))
		return -EFBIG;
	return output_append(&sink->output, bytes, size);
}

static ssize_t sink_write(void *cookie, const char *bytes, size_t size)
{
	struct sink *sink = cookie;

	if (!sink->result)
		sink->result = sink_append(sink, bytes, size);
	return sink->result ? 0 : (ssize_t)size;
}

int sink_open(struct sink *sink, const char *path, struct fallow_error *error)
{
	int result;

	if (!path)
		return error_set(error, -EINVAL, "no file was named");
	*sink = (struct sink){ .path = path, .fd = -1, .is_stream = replace_is_stream(path) };
	if (sink->is_stream && replace_descriptor(path) >= 0)
		result = sink->fd = (int)sys_call(SYS_fcntl, replace_descriptor(path),
						  F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	else if (sink->is_stream)
		result = sink->fd = io_open(path, O_WRONLY | O_APPEND | O_NOCTTY);
	else
		result = output_open(&sink->output, path, 0);
	if (result >= 0)
		sink->file = fopencookie(sink, "w", (cookie_io_functions_t){ .write = sink_write });
	return sink->file ? 0 : sink_close(sink, result < 0 ? result : -ENOMEM, error);
}

int sink_close(struct sink *sink, int result, struct fallow_error *error)
{
	if (sink->file)
		(void)fclose(sink->file);
	result = sink->result ? sink->result : result;
	if (!result && !sink->is_stream)
		result = output_commit(&sink->output, (struct span){ 0 });
	if (sink->is_stream)
		io_close(sink->fd);
	else
		output_close(&sink->output);
	return result ? error_set(error, result, "cannot write %s: %s",
				  error_short_path(sink->path), message_error(result)) :
			0;
}
