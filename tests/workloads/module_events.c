// SPDX-License-Identifier: GPL-2.0
/*
 * module_events SCENE [ARGUMENT]
 *
 * Waits in one way or another while listening to the module, and prints the
 * events as JSON lines, beside "wait" lines from its own clock.
 */
#include <signal.h>
#include <sys/socket.h>

#include "listener.h"

#define FIELD(object, name) \
	printf(", \"" #name "\": %llu", (unsigned long long)(object)->name)
#define WAIT(statement)                   \
	do {                              \
		uint64_t began = now();   \
		statement;                \
		wait_print(began, now()); \
	} while (0)

static void wait_print(uint64_t began, uint64_t ended)
{
	printf("{\"line\": \"wait\", \"tid\": %d, \"tgid\": %d, \"began\": %lu, \"ended\": %lu}\n",
	       gettid(), getpid(), began, ended);
}

static void totals_print(const struct sleepprof_totals *totals)
{
	FIELD(totals, on_cpu_ns);
	FIELD(totals, preempted_ns);
	FIELD(totals, interruptible_ns);
	FIELD(totals, iowait_ns);
	FIELD(totals, sleeps);
	printf(", \"sum\": %lu", totals_sum(totals));
}

static void finish_print(const struct sample *sample)
{
	const struct sleepprof_finish_event *event = &sample->finish;

	FIELD(event, state);
	FIELD(event, flags);
	FIELD(event, blocked_ns);
	FIELD(event, rank);
	FIELD(event, tgid);
	FIELD(event, waker_kind);
	FIELD(event, waker_tid);
	FIELD(event, waker_tgid);
	FIELD(event, start_ns);
	FIELD(event, runqueue_ns);
	FIELD(event, cookie);
	totals_print(&event->totals);
}

static void wake_print(const struct sample *sample)
{
	FIELD(&sample->wake, cookie);
	FIELD(&sample->wake, rank);
	FIELD(&sample->wake, tgid);
	FIELD(&sample->wake, state);
}

static void exit_print(const struct sample *sample)
{
	FIELD(&sample->totals, reason);
	FIELD(&sample->totals, tgid);
	FIELD(&sample->totals, time_ns);
	totals_print(&sample->totals.totals);
}

static void drain(struct listener *listener, const char *line,
		  void (*print)(const struct sample *))
{
	struct sample sample;

	ioctl(listener->fd, PERF_EVENT_IOC_DISABLE, 0);
	flockfile(stdout);
	while (listener_next(listener, &sample)) {
		printf("{\"line\": \"%s\", \"tid\": %d", line,
		       sample.header.tid);
		FIELD(&sample, period);
		print(&sample);
		puts("}");
	}
	funlockfile(stdout);
}

static pid_t child_start(int *gate)
{
	int ends[2];
	pid_t child;

	MUST(!pipe(ends));
	child = fork();
	MUST(child >= 0);
	*gate = ends[!!child];
	close(ends[!child]);
	return child;
}

static void gate_wait(int gate)
{
	char byte;

	MUST(read(gate, &byte, 1) == 1);
}

/* Keeps CPU 0 busy, so that every interrupt there lands on a task. */
static void *bystand(void *unused)
{
	for (;;)
		spin(SECOND);
	return NULL;
}

static void scene_timers(const char *filter)
{
	struct timeval limit = { .tv_usec = 20000 };
	struct listener finish;
	int ends[2];
	char byte;

	pin(0);
	thread_start(bystand, NULL);
	MUST(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	finish = listener_open("finish_id", 0, filter);
	for (int i = 0; i < 5; i++) {
		WAIT(nap(20 * MS));
		/* This one is on the timer wheel, which runs in a softirq. */
		WAIT(MUST(read(ends[0], &byte, 1) < 0));
	}
	drain(&finish, "finish", finish_print);
}

static void scene_disk(const char *path)
{
	static char block[4096] __attribute__((aligned(4096)));
	int fd = open(path, O_CREAT | O_WRONLY | O_DIRECT, 0600);
	struct listener finish;

	unlink(path);
	thread_start(bystand, NULL);
	MUST(pwrite(fd, block, sizeof(block), 0) > 0);
	finish = listener_open("finish_id", 0, "state == 2");
	/* In a slow guest many are done before the writer gets to sleep. */
	for (int i = 0; i < 100; i++)
		MUST(pwrite(fd, block, sizeof(block), 0) > 0);
	drain(&finish, "finish", finish_print);
}

/* The child sleeps, as @uid, from before the arming and then once more. */
static void scene_wakers(const char *uid)
{
	struct listener finish, wake;
	int gate;
	pid_t child = child_start(&gate);

	if (!child) {
		MUST(!setuid(atoi(uid)));
		WAIT(gate_wait(gate));
		WAIT(gate_wait(gate));
		_exit(0);
	}
	wait_until_in(child, SYS_read);
	WAIT(finish = listener_open("finish_id", child, "state & 0x201"));
	wake = listener_open("wake_id", 0, "state & 0x201");
	for (int i = 0; i < 2; i++) {
		wait_until_in(child, SYS_read);
		nap(10 * MS);
		MUST(write(gate, "", 1) == 1);
	}
	wait(NULL);
	drain(&wake, "wake", wake_print);
	drain(&finish, "finish", finish_print);
}

static void sleep_inside(int gate, int ready, bool listens)
{
	struct listener finish, wake;

	if (listens) {
		finish = listener_open("finish_id", 0, "state == 1");
		wake = listener_open("wake_id", 0, "state == 1");
	}
	gate_wait(gate);
	gate_wait(gate);
	MUST(write(ready, "", 1) == 1);
	if (listens) {
		drain(&finish, "inside", finish_print);
		drain(&wake, "wake", wake_print);
	}
	_exit(0);
}

/* The first process of a pid namespace is woken from outside it. */
static void scene_namespace(const char *listens)
{
	struct listener finish;
	int gate, ready[2];
	pid_t child;
	char byte;

	MUST(!pipe(ready) && !unshare(CLONE_NEWPID));
	child = child_start(&gate);
	if (!child)
		sleep_inside(gate, ready[1], atoi(listens));
	wait_until_in(child, SYS_read);
	finish = listener_open("finish_id", child, "state == 1");
	for (int i = 0; i < 2; i++) {
		wait_until_in(child, SYS_read);
		WAIT(MUST(write(gate, "", 1) == 1));
	}
	MUST(read(ready[0], &byte, 1) == 1);
	wait(NULL);
	drain(&finish, "outside", finish_print);
}

/* An event that could get no sample, while nothing else listens. */
static void scene_blind(const char *unused)
{
	struct perf_event_attr attr = event_attr("finish_id");
	struct sleepprof_snapshot snapshot;
	int error;

	attr.exclude_kernel = 1;
	error = event_open(attr, 0, -1) < 0 ? errno : 0;
	printf("{\"line\": \"blind\", \"error\": %d, \"snapshot\": %d}\n",
	       error, snapshot_take(device_open(), gettid(), &snapshot));
}

/* Three listeners to one task. One leaves early, and one has a filter. */
static void scene_listeners(const char *unused)
{
	struct listener early = listener_open("finish_id", 0, "state == 1");
	struct listener late = listener_open("finish_id", 0, "state == 1");
	struct listener picky;
	char filter[96];

	snprintf(filter, sizeof(filter),
		 "state == 1 && common_pid == %d && rank >= %llu", gettid(),
		 40 * MS);
	picky = listener_open("finish_id", 0, filter);
	for (int i = 0; i < 40; i++) {
		/* On a slow machine a timer can expire before the sleep begins. */
		for (long before = voluntary_switches();
		     voluntary_switches() == before;)
			nap(10 * MS);
		if (i == 19) {
			drain(&early, "early", finish_print);
			listener_close(&early);
		}
	}
	drain(&late, "late", finish_print);
	drain(&picky, "picky", finish_print);
}

static void scene_nothing(const char *unused)
{
}

static void scene_life(const char *unused)
{
	struct listener totals, armer = listener_open("totals_id", 0, NULL);
	uint64_t began = now(), forked;
	int gate;
	pid_t child = child_start(&gate);

	if (!child) {
		gate_wait(gate);
		WAIT(nap(100 * MS));
		spin(100 * MS);
		execl("/proc/self/exe", "module_events", "nothing", NULL);
		_exit(1);
	}
	forked = now();
	/* Turning the only listener off must wipe nothing. */
	ioctl(armer.fd, PERF_EVENT_IOC_DISABLE, 0);
	totals = listener_open("totals_id", child, NULL);
	MUST(write(gate, "", 1) == 1);
	wait(NULL);
	wait_print(began, forked);
	drain(&totals, "totals", exit_print);
}

static pthread_barrier_t crowd_barrier;

/* Those with a flag go on alone, after the rest have made room. */
static void *crowd_member(void *lingers)
{
	struct listener finish = listener_open("finish_id", 0, NULL);

	pthread_barrier_wait(&crowd_barrier);
	spin(MS);
	WAIT(nap(50 * MS));
	if (lingers) {
		WAIT(nap(SECOND));
		WAIT(nap(50 * MS));
	}
	drain(&finish, "finish", finish_print);
	listener_close(&finish);
	return NULL;
}

static void scene_crowd(const char *unused)
{
	pthread_t threads[100];

	listener_open("totals_id", 0, NULL);
	pthread_barrier_init(&crowd_barrier, NULL, ARRAY_SIZE(threads));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] =
			thread_start(crowd_member, i >= 90 ? threads : NULL);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}

/* Sleeps while @path, the switch for all kprobes, is off. */
static void scene_unprobed(const char *path)
{
	struct listener finish = listener_open("finish_id", 0, "state == 1");

	WAIT(nap(20 * MS));
	MUST(file_write(path, "0"));
	WAIT(nap(100 * MS));
	MUST(file_write(path, "1"));
	WAIT(nap(20 * MS));
	drain(&finish, "finish", finish_print);
}

/* Sleeps unfollowed, followed, below its threshold, and beside an undeclared listener. */
static void scene_declared(const char *unused)
{
	struct sleepprof_declaration declaration = { .threshold_ns = 1ULL
								     << 62 };
	struct listener finish = listener_open_as("finish_id", 0, "state == 1",
						  SLEEPPROF_CONFIG_DECLARED);
	struct sleepprof_snapshot snapshot;
	int device = device_open();

	MUST(!ioctl(device, SLEEPPROF_IOC_DECLARE,
		    &(struct sleepprof_declaration){}));
	WAIT(nap(20 * MS));
	MUST(!snapshot_take(device, gettid(), &snapshot));
	WAIT(nap(20 * MS));
	MUST(!ioctl(device, SLEEPPROF_IOC_DECLARE, &declaration));
	WAIT(nap(20 * MS));
	listener_open("totals_id", 0, NULL);
	WAIT(nap(20 * MS));
	drain(&finish, "finish", finish_print);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "namespace", scene_namespace }, { "blind", scene_blind },
		{ "declared", scene_declared },	  { "timers", scene_timers },
		{ "disk", scene_disk },		  { "wakers", scene_wakers },
		{ "listeners", scene_listeners }, { "life", scene_life },
		{ "nothing", scene_nothing },	  { "crowd", scene_crowd },
		{ "unprobed", scene_unprobed },
	};

	return scene_play(scenes, ARRAY_SIZE(scenes), argc, argv);
}
