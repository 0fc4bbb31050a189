// SPDX-License-Identifier: GPL-2.0
/*
 * planted SCENARIO [MILLISECONDS [FOLDER [POOL_SIZE]]]
 *
 * Each scenario has one bottleneck, among idle threads. Files go into FOLDER,
 * which must be on a disk.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "asleep.h"
#include "planted.h"

#define PAGE 4096

static pthread_mutex_t cache_lock, quiet_lock, left_lock, right_lock;
static struct queue parsed, packed;
static int first_pipe[2], second_pipe[2];
static int listener;
static bool client_polls;
static char block[16 * PAGE];

static FRAME void with_lock(pthread_mutex_t *lock, void (*work)(uint64_t),
			    uint64_t ns)
{
	pthread_mutex_lock(lock);
	work(ns);
	pthread_mutex_unlock(lock);
}

static FRAME void doze(uint64_t ns)
{
	nap(ns);
}

/*
 * Both mutexes are reached through the same calls. A holder that ran would make a
 * lone CPU a second cause.
 */
static FRAME void handler(void)
{
	pthread_mutex_t *const locks[] = { &quiet_lock, &cache_lock };

	for (volatile int i = 0; going(); i = !i)
		with_lock(locks[i], i ? doze : burn, i ? 2 * MS : 0);
}

static void hot_mutex(void)
{
	TOGETHER({ "handler", handler }, { "handler", handler },
		 { "handler", handler }, { "handler", handler });
}

static FRAME void reader(void)
{
	while (going()) {
		with_lock(&cache_lock, burn, 0);
		nap(MS);
	}
}

/* Scattered pages make the disk's work large beside the CPU's. */
static FRAME void flusher(void)
{
	int fd = CHECK(open("wal.log", O_WRONLY | O_CREAT | O_TRUNC, 0644));

	CHECK(fallocate(fd, 0, 0, 32 * PAGE));
	while (going()) {
		pthread_mutex_lock(&cache_lock);
		for (uint64_t end = now() + 50 * MS; now() < end;) {
			for (int i = 0; i < 32; i += 2)
				CHECK(pwrite(fd, block, PAGE, i * PAGE));
			CHECK(fsync(fd));
		}
		pthread_mutex_unlock(&cache_lock);
	}
}

static void lock_over_fsync(void)
{
	TOGETHER({ "flusher", flusher }, { "reader", reader },
		 { "reader", reader }, { "reader", reader });
}

static FRAME void pipe_source(void)
{
	close(first_pipe[0]);
	while (going())
		CHECK(write(first_pipe[1], block, sizeof(block)));
}

static FRAME void pipe_filter(void)
{
	close(first_pipe[1]);
	while (CHECK(read(first_pipe[0], block, sizeof(block)))) {
		burn(10 * MS);
		CHECK(write(second_pipe[1], block, PAGE));
	}
}

static FRAME void pipe_sink(void)
{
	close(first_pipe[1]);
	close(second_pipe[1]);
	while (CHECK(read(second_pipe[0], block, sizeof(block))))
		;
}

static void pipe_stage(void)
{
	CHECK(pipe(first_pipe));
	CHECK(pipe(second_pipe));
	child_start("source", pipe_source);
	child_start("compress", pipe_filter);
	child_start("sink", pipe_sink);
	close(first_pipe[1]);
	close(second_pipe[1]);
	children_wait();
}

static FRAME void queue_source(void)
{
	for (;;)
		queue_put(&parsed);
}

static FRAME void queue_filter(void)
{
	while (going()) {
		queue_get(&parsed);
		burn(5 * MS);
		queue_put(&packed);
	}
}

static FRAME void queue_sink(void)
{
	for (;;)
		queue_get(&packed);
}

static void queue_stage(void)
{
	static struct job source = { "source", queue_source },
			  sink = { "sink", queue_sink };

	job_start(&source);
	job_start(&sink);
	TOGETHER({ "compress", queue_filter });
}

static FRAME void backend(void)
{
	int fd = CHECK(accept(listener, NULL, NULL));
	char byte;

	while (CHECK(read(fd, &byte, 1))) {
		doze(duration / 10);
		CHECK(write(fd, &byte, 1));
	}
}

static FRAME void client(void)
{
	int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0));
	struct sockaddr_in address;
	socklen_t size = sizeof(address);
	char byte = 0;

	CHECK(getsockname(listener, &address, &size));
	CHECK(connect(fd, &address, size));
	printf("port %d\n", ntohs(address.sin_port));
	while (going()) {
		CHECK(write(fd, &byte, 1));
		if (client_polls)
			CHECK(poll(&(struct pollfd){ fd, POLLIN }, 1, -1));
		CHECK(read(fd, &byte, 1));
	}
	close(fd);
}

static void socket_peer(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };

	listener = CHECK(socket(AF_INET, SOCK_STREAM, 0));
	CHECK(bind(listener, &address, sizeof(address)));
	CHECK(listen(listener, 1));
	child_start("backend", backend);
	TOGETHER({ "client", client });
	children_wait();
}

static void polled_peer(void)
{
	client_polls = true;
	socket_peer();
}

static FRAME void updater(void)
{
	int fd = CHECK(open("state.lock", O_WRONLY | O_CREAT, 0644));

	while (going()) {
		CHECK(flock(fd, LOCK_EX));
		doze(20 * MS);
		CHECK(flock(fd, LOCK_UN));
	}
}

static void file_lock(void)
{
	for (int i = 0; i < 3; i++)
		child_start("updater", updater);
	children_wait();
}

/* With a hole after each page, one fault takes the disk many reads. */
static FRAME void scanner(void)
{
	const size_t size = 128 * PAGE;
	int fd = CHECK(open("table.dat", O_RDWR | O_CREAT | O_TRUNC, 0644));
	volatile char *map;

	for (size_t done = 0; done < size; done += 2 * PAGE)
		CHECK(pwrite(fd, block, PAGE, done + PAGE));
	CHECK(fdatasync(fd));
	map = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	for (deadline = now() + duration; going();) {
		CHECK(madvise((void *)map, size, MADV_DONTNEED));
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
		for (size_t i = PAGE; i < size; i += 2 * PAGE)
			(void)map[i];
	}
}

static void page_faults(void)
{
	TOGETHER({ "scanner", scanner });
}

static void quick_task(void)
{
	burn(5 * MS);
}

static void long_task(void)
{
	spin(duration);
}

static void slow_child(void)
{
	for (int i = 0; i < 4; i++)
		child_start(i == 1 ? "render" : "copy",
			    i == 1 ? long_task : quick_task);
	children_wait();
}

static FRAME void lookup(void)
{
	doze(duration / 8);
}

static void child_per_job(void)
{
	for (int i = 0; i < 8; i++) {
		child_start("resolver", lookup);
		children_wait();
	}
}

static void few_cpus(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	CHECK(sched_setaffinity(0, sizeof(cpus), &cpus));
	TOGETHER({ "solver", long_task }, { "solver", long_task },
		 { "solver", long_task }, { "solver", long_task },
		 { "solver", long_task });
}

static FRAME void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	static atomic_int holders;

	pthread_mutex_lock(first);
	for (holders++; holders < 2;)
		sched_yield();
	pthread_mutex_lock(second);
}

static void credit(void)
{
	take_both(&left_lock, &right_lock);
}

static void debit(void)
{
	take_both(&right_lock, &left_lock);
}

static void deadlock_start(void)
{
	static struct job one = { "credit", credit },
			  other = { "debit", debit };

	job_start(&one);
	job_start(&other);
}

/* The process exits under the deadlocked threads, as it would on Ctrl-C. */
static void deadlock(void)
{
	deadlock_start();
	nap(duration);
}

static void lasting_deadlock(void)
{
	deadlock_start();
	announce_when_asleep();
	pause();
}

static FRAME void open_config(void)
{
	while (access("missing.conf", R_OK) && going())
		nap(25 * MS);
}

static void timer_loop(void)
{
	TOGETHER({ "loader", open_config });
}

static FRAME void stalled(void)
{
	with_lock(&cache_lock, burn, 0);
}

/* One thread waits once, for a third of the time. */
static void one_stall(void)
{
	struct job job = { "pool", stalled };

	pthread_mutex_lock(&cache_lock);
	job_start(&job);
	spin(duration / 3);
	pthread_mutex_unlock(&cache_lock);
	pthread_join(job.thread, NULL);
	spin(2 * duration / 3);
}

static FRAME void first_in_line(void)
{
	queue_get(&packed);
}

static FRAME void second_in_line(void)
{
	queue_get(&parsed);
	queue_put(&packed);
}

static FRAME void last_in_line(void)
{
	printf("tid %d\n", gettid());
	doze(duration);
	queue_put(&parsed);
}

static void chain(void)
{
	TOGETHER({ "alpha", first_in_line }, { "beta", second_in_line },
		 { "gamma", last_in_line });
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "hot_mutex", hot_mutex },
		{ "lock_over_fsync", lock_over_fsync },
		{ "pipe_stage", pipe_stage },
		{ "queue_stage", queue_stage },
		{ "socket_peer", socket_peer },
		{ "polled_peer", polled_peer },
		{ "file_lock", file_lock },
		{ "page_faults", page_faults },
		{ "slow_child", slow_child },
		{ "child_per_job", child_per_job },
		{ "few_cpus", few_cpus },
		{ "deadlock", deadlock },
		{ "lasting_deadlock", lasting_deadlock },
		{ "timer_loop", timer_loop },
		{ "one_stall", one_stall },
		{ "chain", chain },
		{ NULL },
	};

	return scenario_main(scenarios, argc, argv);
}
