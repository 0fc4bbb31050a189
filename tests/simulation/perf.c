// SPDX-License-Identifier: GPL-2.0
#include "perf.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_FD 100

/* A descriptor is an index, and is also the event's id. */
static struct event {
	bool open, enabled;
	struct perf_event_attr attr;
	int cpu;
	struct event *output;
	char *filter;
	uint64_t lost, hits;
	/* If it has a ring. */
	struct perf_event_mmap_page *control;
	uint64_t size, woke_at, untold;
} events[FIRST_FD + 200];
static int fd_limit = FIRST_FD;
static size_t largest_map;
static bool is_unprivileged;
uint64_t perf_pads_stacks;
uint64_t perf_late_opens = UINT64_MAX;
static uint64_t stack_count;

#define for_each_event(event)                         \
	for (struct event *event = events + FIRST_FD; \
	     event < events + fd_limit; event++)

struct buffer {
	size_t size;
	/* The room that the record takes beyond its bytes. */
	size_t padding;
	uint8_t bytes[1024];
};

static void put(struct buffer *buffer, const void *bytes, size_t size)
{
	assert(buffer->size + size <= sizeof(buffer->bytes));
	if (size)
		memcpy(buffer->bytes + buffer->size, bytes, size);
	buffer->size += size;
}

static void put_word(struct buffer *buffer, bool wanted, uint64_t word)
{
	put(buffer, &word, wanted ? sizeof(word) : 0);
}

static void put_origin(struct buffer *buffer, struct origin origin)
{
	put(buffer, (int32_t[]){ SIMULATED_PID, origin.tid },
	    2 * sizeof(int32_t));
	put_word(buffer, true, origin.time_ns);
}

static void end_record(struct buffer *buffer, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { type, misc,
					    buffer->size + buffer->padding };

	memcpy(buffer->bytes, &header, sizeof(header));
}

static void make_record(struct buffer *buffer, const struct event *event,
			struct origin origin, uint32_t type, uint16_t misc,
			const void *body, size_t size)
{
	buffer->size = sizeof(struct perf_event_header);
	buffer->padding = 0;
	put(buffer, body, size);
	put_origin(buffer, origin);
	put_word(buffer, true, event - events);
	end_record(buffer, type, misc);
}

static void ring_append(struct event *ring, const struct buffer *buffer)
{
	uint8_t *data = (uint8_t *)ring->control + getpagesize();

	for (size_t i = 0; i < buffer->size; i += sizeof(uint64_t)) {
		memcpy(data + ring->control->data_head % ring->size,
		       buffer->bytes + i, sizeof(uint64_t));
		ring->control->data_head += sizeof(uint64_t);
	}
	ring->control->data_head += buffer->padding;
}

/* As the kernel does, it tells of a loss with the next record that fits. */
static void output(struct event *event, struct origin origin,
		   const struct buffer *record)
{
	struct event *ring = event->output;
	uint64_t used = ring->control->data_head - ring->control->data_tail;
	struct buffer lost;

	lost.size = lost.padding = 0;
	if (ring->untold)
		make_record(&lost, event, origin, PERF_RECORD_LOST, 0,
			    (uint64_t[]){ event - events, ring->untold },
			    2 * sizeof(uint64_t));
	if (used + lost.size + record->size + record->padding >= ring->size) {
		ring->untold++;
		event->lost++;
		return;
	}
	ring->untold = 0;
	ring_append(ring, &lost);
	ring_append(ring, record);
}

static bool is_listening(const struct event *event, struct origin origin,
			 bool even_if_disabled)
{
	return event->open && (event->enabled || even_if_disabled) &&
	       event->output && event->cpu == origin.tid % SIMULATED_CPUS;
}

void perf_record(struct origin origin, uint32_t type, uint16_t misc,
		 const void *body, size_t size)
{
	struct buffer buffer;

	for_each_event(event)
	{
		if (!is_listening(event, origin, false) ||
		    !(type == PERF_RECORD_SWITCH ? event->attr.context_switch :
						   event->attr.task))
			continue;
		make_record(&buffer, event, origin, type, misc, body, size);
		output(event, origin, &buffer);
	}
}

static void write_sample(struct event *event, struct origin origin,
			 const struct simulated_sample *sample)
{
	uint64_t type = event->attr.sample_type;
	uint32_t padded = (sample->raw_size + 4 + 7) / 8 * 8 - 4;
	struct buffer buffer;

	buffer.size = sizeof(struct perf_event_header);
	buffer.padding = perf_pads_stacks ? event->attr.sample_stack_user : 0;
	put_word(&buffer, true, event - events);
	put_origin(&buffer, origin);
	put_word(&buffer, type & PERF_SAMPLE_PERIOD, 1);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		put(&buffer,
		    (uint64_t[]){ 2, PERF_CONTEXT_KERNEL, sample->address },
		    3 * sizeof(uint64_t));
		stack_count++;
	}
	if (type & PERF_SAMPLE_RAW) {
		put(&buffer, &padded, sizeof(padded));
		put(&buffer, sample->raw, sample->raw_size);
		put(&buffer, "padding", padded - sample->raw_size);
	}
	put_word(&buffer, type & PERF_SAMPLE_REGS_USER,
		 PERF_SAMPLE_REGS_ABI_NONE);
	put_word(&buffer, type & PERF_SAMPLE_STACK_USER, 0);
	put_word(&buffer, type & PERF_SAMPLE_CGROUP, 0);
	end_record(&buffer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
	output(event, origin, &buffer);
}

void perf_sample(struct origin origin, const struct simulated_sample *sample)
{
	for_each_event(
		event) if (is_listening(event, origin,
					sample->even_if_disabled) &&
			   event->attr.type == sample->type &&
			   event->attr.config == sample->config &&
			   (!sample->fd || sample->fd == event - events) &&
			   filter_matches(event->filter ?: "",
					  sample->fields) &&
			   !(++event->hits % event->attr.sample_period))
		write_sample(event, origin, sample);
}

uint64_t perf_stack_count(void)
{
	return stack_count;
}

void perf_exec(void)
{
	for_each_event(event) event->enabled |= event->attr.enable_on_exec;
}

bool perf_poll(struct pollfd *polls, size_t count)
{
	bool woke = false;

	for (struct pollfd *poll = polls; poll < polls + count; poll++) {
		struct event *ring = poll->fd < 0 ? NULL : &events[poll->fd];

		poll->revents = 0;
		if (!ring || ring->control->data_head - ring->woke_at <
				     ring->attr.wakeup_watermark)
			continue;
		ring->woke_at = ring->control->data_head;
		poll->revents = POLLIN;
		woke = true;
	}
	return woke;
}

static int open_event(struct target_ops *ops, struct perf_event_attr *attr,
		      int pid, int cpu, unsigned long flags)
{
	int fd = FIRST_FD;

	/* On some kernels that flag corrupts other listeners' records. */
	assert(!attr->build_id);
	if (is_unprivileged && (!attr->exclude_kernel || pid < 0))
		return -EACCES;
	if (stack_count && !perf_late_opens)
		return -ENOMEM;
	perf_late_opens -= !!stack_count;
	while (events[fd].open)
		fd++;
	assert(fd + 1U < ARRAY_SIZE(events));
	fd_limit = MAX(fd_limit, fd + 1);
	events[fd] = (struct event){ .open = true,
				     .enabled = !attr->disabled,
				     .attr = *attr,
				     .cpu = cpu };
	return fd;
}

static int control(struct target_ops *ops, int fd, unsigned long request,
		   void *argument)
{
	struct event *event = &events[fd];

	assert(event->open);
	if (request == PERF_EVENT_IOC_ID)
		*(uint64_t *)argument = fd;
	else if (request == PERF_EVENT_IOC_SET_OUTPUT)
		event->output = &events[(intptr_t)argument];
	else if (request == PERF_EVENT_IOC_SET_FILTER)
		event->filter = strdup(argument);
	else if (request == PERF_EVENT_IOC_ENABLE ||
		 request == PERF_EVENT_IOC_DISABLE)
		event->enabled = request == PERF_EVENT_IOC_ENABLE;
	else
		return -ENOTTY;
	return 0;
}

static int map(struct target_ops *ops, int fd, size_t size, void **memory)
{
	if (size > largest_map)
		return -EPERM;
	*memory = events[fd].control = calloc(1, size);
	events[fd].size = size - getpagesize();
	return 0;
}

static void unmap(struct target_ops *ops, void *memory, size_t size)
{
	free(memory);
}

static void close_event(struct target_ops *ops, int fd)
{
	free(events[fd].filter);
	events[fd] = (struct event){};
}

static uint64_t lost_count(struct target_ops *ops, int fd)
{
	return events[fd].lost;
}

void perf_install(struct target_ops *ops, size_t map_limit, bool unprivileged)
{
	largest_map = map_limit;
	is_unprivileged = unprivileged;
	ops->perf_event_open = open_event;
	ops->ioctl = control;
	ops->map = map;
	ops->unmap = unmap;
	ops->close = close_event;
	ops->lost_count = lost_count;
}
