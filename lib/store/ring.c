/* SPDX-License-Identifier: MIT */
/* Transfers through io_uring. Whatever that leaves undone is finished by pread() or pwrite(). */
#include "store/ring.h"

#include "base/kernel/inject.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/library.h"
#include "base/message.h"
#include "base/threads/role.h"

static struct {
	typeof(io_uring_queue_init) *io_uring_queue_init;
	typeof(io_uring_queue_exit) *io_uring_queue_exit;
	typeof(io_uring_ring_dontfork) *io_uring_ring_dontfork;
	typeof(io_uring_submit_and_wait) *io_uring_submit_and_wait;
} calls;

static _Atomic bool is_loaded;

void ring_load(void)
{
	if (is_loaded)
		return;
	if (!LIBRARY_OPEN("liburing.so.2", NULL, LIBRARY_IMPORT(calls, io_uring_queue_init),
			  LIBRARY_IMPORT(calls, io_uring_queue_exit),
			  LIBRARY_IMPORT(calls, io_uring_ring_dontfork),
			  LIBRARY_IMPORT(calls, io_uring_submit_and_wait)))
		is_loaded = true;
}

void ring_open(struct ring *ring, int file)
{
	ring->file = file;
	/*
	 * A ring would leave a host thread with io_uring's workers, and closing it would interrupt
	 * that thread's next blocking call. A filter may kill a process for asking.
	 */
	ring->is_open = is_loaded && role_current != ROLE_HOST && !seccomp_is_active() &&
			!inject_failure(INJECT_RING_OPEN) &&
			!calls.io_uring_queue_init(RING_DEPTH, &ring->uring, 0);
	if (ring->is_open)
		calls.io_uring_ring_dontfork(&ring->uring);
}

void ring_close(struct ring *ring)
{
	if (ring->is_open)
		calls.io_uring_queue_exit(&ring->uring);
	ring->is_open = false;
}

void ring_start(struct ring *ring, struct transfer *transfer)
{
	struct io_uring_sqe *entry = ring->is_open ? io_uring_get_sqe(&ring->uring) : NULL;

	transfer->done = 0;
	transfer->state = entry ? TRANSFER_SUBMITTED : TRANSFER_DEFERRED;
	if (!entry)
		return;
	io_uring_prep_rw(transfer->is_write ? IORING_OP_WRITE : IORING_OP_READ, entry, ring->file,
			 transfer->bytes.start, (unsigned int)transfer->bytes.size,
			 transfer->offset);
	io_uring_sqe_set_data(entry, transfer);
	/* If this fails the entry stays queued, and the wait submits it. */
	calls.io_uring_submit_and_wait(&ring->uring, 0);
}

static void ring_reap(struct ring *ring)
{
	struct io_uring_cqe *completion;
	unsigned int head, count = 0;

	io_uring_for_each_cqe(&ring->uring, head, completion)
	{
		struct transfer *transfer = io_uring_cqe_get_data(completion);

		ASSERT(transfer->state == TRANSFER_SUBMITTED);
		transfer->done = completion->res > 0 ? (size_t)completion->res : 0;
		transfer->state = TRANSFER_DEFERRED;
		count++;
	}
	io_uring_cq_advance(&ring->uring, count);
}

static void ring_await(struct ring *ring, const struct transfer *transfer)
{
	for (ring_reap(ring); transfer->state == TRANSFER_SUBMITTED; ring_reap(ring)) {
		const int result = calls.io_uring_submit_and_wait(&ring->uring, 1);

		/* Returning is not safe while the kernel may still use the buffer. */
		if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY)
			message_abort_plainly("cannot wait for io_uring: ", message_error(result),
					      NULL);
	}
}

bool ring_is_working_on(struct ring *ring, const struct transfer *transfer)
{
	if (transfer->state != TRANSFER_SUBMITTED)
		return false;
	ring_reap(ring);
	/* A transfer that has not been submitted would never end. */
	return transfer->state == TRANSFER_SUBMITTED && !io_uring_sq_ready(&ring->uring);
}

int ring_finish(struct ring *ring, struct transfer *transfer)
{
	long result;

	if (transfer->state == TRANSFER_IDLE)
		return 0;
	if (transfer->state == TRANSFER_SUBMITTED)
		ring_await(ring, transfer);
	transfer->state = TRANSFER_IDLE;
	result = inject_failure(transfer->is_write ? INJECT_WRITE : INJECT_READ);
	while (transfer->done < transfer->bytes.size && (result >= 0 || result == -EINTR)) {
		result = sys_call(transfer->is_write ? SYS_pwrite64 : SYS_pread64, ring->file,
				  transfer->bytes.start + transfer->done,
				  transfer->bytes.size - transfer->done,
				  transfer->offset + transfer->done);
		if (!result)
			return -ENODATA;
		transfer->done += result > 0 ? (size_t)result : 0;
	}
	return result < 0 ? (int)result : 0;
}
