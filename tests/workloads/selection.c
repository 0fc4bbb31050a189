// SPDX-License-Identifier: GPL-2.0
/*
 * Listens to its own sleeps once with no filter, and once with the filter of each
 * selection. Prints how many sleep_selected() and the kernel each kept, and about
 * how many they disagreed.
 */
#include "capture/filter.h"
#include "listener.h"

#define S SLEEPPROF_STATE_INTERRUPTIBLE
#define D SLEEPPROF_STATE_UNINTERRUPTIBLE
#define R SLEEPPROF_STATE_PREEMPTED

static const struct sleep_selection selections[] = {
	{ S },
	{ D },
	{ R },
	{ S | D, .min_ns = 3 * MS },
	{ S | R, .max_ns = 3 * MS },
	{ S, .threshold_ns = 10 * MS },
	{ S | D | R, MS, 5 * MS, 4 * MS },
};

static void *rival(void *stop)
{
	while (!*(_Atomic bool *)stop)
		sched_yield();
	return NULL;
}

static long preemptions(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

static void sleep_in_every_way(void)
{
	_Atomic bool stop = false;
	pthread_t thread;

	for (int i = 0; i < 40; i++)
		nap((i % 8 + 1) * MS * 3 / 4);
	for (int i = 0; i < 5; i++)
		if (!vfork())
			_exit(0);
	thread = thread_start(rival, &stop);
	for (long before = preemptions(); preemptions() < before + 5;)
		sched_yield();
	stop = true;
	pthread_join(thread, NULL);
}

int main(void)
{
	struct listener all, filtered[ARRAY_SIZE(selections)];
	static struct sample samples[500];
	size_t count = 0;

	pin(0);
	for (size_t i = 0; i < ARRAY_SIZE(selections); i++) {
		struct perf_filter filter = {};

		filter_add_selection(&filter, &selections[i]);
		filtered[i] = listener_open("finish_id", 0, filter.text);
	}
	all = listener_open("finish_id", 0, NULL);
	sleep_in_every_way();
	ioctl(all.fd, PERF_EVENT_IOC_DISABLE, 0);
	while (count < ARRAY_SIZE(samples) &&
	       listener_next(&all, &samples[count]))
		count++;

	for (size_t i = 0; i < ARRAY_SIZE(selections); i++) {
		bool passed[ARRAY_SIZE(samples)] = {};
		int selected = 0, differing = 0;
		struct sample sample;

		while (listener_next(&filtered[i], &sample))
			for (size_t j = 0; j < count; j++)
				passed[j] |= sample.finish.cookie ==
					     samples[j].finish.cookie;
		for (size_t j = 0; j < count; j++) {
			const struct sleepprof_finish_event *event =
				&samples[j].finish;
			bool wanted =
				sleep_selected(&selections[i], event->state,
					       event->blocked_ns, event->rank);

			selected += wanted;
			differing += wanted != passed[j];
		}
		printf("%zu %d %d\n", count, selected, differing);
	}
	return 0;
}
