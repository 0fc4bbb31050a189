// SPDX-License-Identifier: GPL-2.0
/*
 * Rounds of sampling asyncio's tasks. The input is a struct asyncio_layout, a pid, and
 * then pieces of the process's memory: an address, a 16-bit size, and the bytes.
 */
#include "fuzz.h"
#include "runtime/python/asyncio_census.h"
#include "task_round.h"

/* So that a table of a million empty slots does not take the fuzzer's time. */
#define BYTES_READ_MAX (8 << 20)

struct input {
	struct target_ops ops;
	struct cursor pieces;
	size_t bytes_read;
};

/* Near a piece, memory is zeroes. */
static ssize_t read_input(struct target_ops *ops, int32_t tid, uint64_t address,
			  void *to, size_t size, bool may_wait)
{
	struct input *input = container_of(ops, struct input, ops);
	struct cursor pieces = input->pieces;
	ssize_t result = -EFAULT;

	input->bytes_read += size;
	if (input->bytes_read > BYTES_READ_MAX)
		return -ESRCH;
	memset(to, 0, size);
	while (pieces.left) {
		uint64_t offset = cursor_u64(&pieces) - address;
		size_t length = cursor_u16(&pieces);
		const uint8_t *bytes = cursor_bytes(&pieces, length);

		if (pieces.overrun)
			break;
		if (offset < size)
			memcpy((char *)to + offset, bytes,
			       MIN(length, size - offset));
		else if (-offset < length)
			memcpy(to, bytes + -offset, MIN(length + offset, size));
		else
			continue;
		result = (ssize_t)size;
	}
	return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct task_census census;
	static struct task_round round;
	static struct process process;
	__cleanup(event_loops_deinit) struct event_loops loops = {};
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	struct input input = { { .read_memory = read_input },
			       cursor_over(data, size),
			       0 };
	struct asyncio_layout *layout = &loops.layout;
	struct stack_context context = { .pool = pool };
	struct thread thread = {};

	cursor_copy(&input.pieces, layout, sizeof(*layout));
	thread.pid = (int32_t)cursor_u32(&input.pieces);
	/* asyncio_layout_init() and asyncio_layout_extend() see to these. */
	if (layout->head > 72 || layout->task_node > TASK_SIZE_MAX ||
	    layout->task_coroutine > TASK_SIZE_MAX ||
	    (layout->task_coroutine &&
	     layout->task_coroutine < layout->head + 8))
		return 0;
	memset(&census.reader, 0, sizeof(census.reader));
	memset(round.seed, 0, sizeof(round.seed));
	round.context = &context;
	round.thread = &thread;
	round.process = &process;
	process.tids.items = &thread.pid;
	for (round.turn = 0; round.turn < 3; round.turn++) {
		round.count = 0;
		/* A process with one thread may be the child of a fork. */
		process.tids.count = round.turn == 2;
		remote_begin(&round.remote, &input.ops, thread.pid);
		if (!task_census_take(&census, &loops, &round))
			round_check(&round);
	}
	return 0;
}
