// SPDX-License-Identifier: GPL-2.0
/* Chains, verdicts, paths and findings, on streams whose answers are known. */
#include <malloc.h>

#include "cause_stream.h"

#define LOCK stack_of("body get pthread_mutex_lock|__x64_sys_futex")
#define COND stack_of("body take pthread_cond_wait|__x64_sys_futex")
#define JOIN stack_of("main pthread_join|__x64_sys_futex")
#define PARK stack_of("body Unsafe_Park pthread_cond_wait|__x64_sys_futex")
#define SYNC stack_of("body flush|__x64_sys_fsync")
#define TIMER stack_of("body tick|__x64_sys_nanosleep")
#define WAIT stack_of("main|__x64_sys_wait4")
#define RECV stack_of("body ask|__x64_sys_recvfrom")

#define assert_has(text, part) ck_assert_msg(strstr(text, part), "%s", text)

static void thread_exit(struct thread *thread, uint64_t time_ns)
{
	thread->exit_ns = time_ns;
	thread->version++;
	put_ledger(thread, time_ns);
}

static struct thread *process_new(const struct thread *parent,
				  const char *command, uint64_t born_ns)
{
	struct thread *thread = thread_new("child", born_ns);

	thread->pid = thread->tid;
	thread->parent_pid = parent->pid;
	thread->creator_id = parent->id;
	thread->command = command;
	return thread;
}

/* Of each 10 ms the flusher sleeps 5 with no lock, then holds it over fsync for 4. */
static void flush_rounds(const struct thread *flusher,
			 const struct thread *handler, int from, int to)
{
	const struct stack *timer = TIMER, *sync = SYNC, *lock = LOCK;

	for (uint64_t ns = MS(10) * from; ns < MS(10) * to; ns += MS(10)) {
		put_sleep((struct sleep){ flusher, timer, .start_ns = ns,
					  .end_ns = ns + MS(5) });
		put_sleep((struct sleep){ flusher, sync, .start_ns = ns + MS(5),
					  .end_ns = ns + MS(9),
					  .object = on("wal.log", 0) });
		put_sleep((struct sleep){ handler, lock, .start_ns = ns + MS(6),
					  .end_ns = ns + MS(10),
					  .waker = by(flusher),
					  .object = on("cache_lock", 0) });
	}
}

START_TEST(a_wait_is_charged_to_what_its_waker_did_meanwhile)
{
	const struct thread *flusher = thread_new("flusher", 0),
			    *handler = thread_new("handler", 0);
	const struct diagnosis *diagnosis;

	begin(0);
	flush_rounds(flusher, handler, 0, 100);
	diagnosis = end(MS(1000));
	ck_assert_uint_eq(diagnosis->findings.count, 1);
	ck_assert_str_eq(
		diagnosis->findings.items[0].text,
		"handler (101) spent 40% of its time (400 ms) waiting for mutex cache_lock at get(), released by flusher (100), which was in fsync on wal.log at flush() for 75% of that time, and running for 25%.");
	ck_assert_uint_eq(diagnosis->chains.count, 2);
	ck_assert_uint_eq(diagnosis->chains.items[0].time_ns, MS(300));
	ck_assert(!diagnosis->chains.items[0].partial);
	ck_assert_int_eq(diagnosis->chains.items[1].steps[1].wait.kind,
			 WAIT_RUNNING);
	ck_assert_int_ne(cause_verdict(cause, flusher->id, TIMER),
			 VERDICT_HARMFUL);
}
END_TEST

START_TEST(memory_does_not_grow_with_the_run)
{
	const struct thread *flusher = thread_new("flusher", 0),
			    *handler = thread_new("handler", 0);
	size_t early, late;

	begin(FIRST_TID);
	flush_rounds(flusher, handler, 0, 1000);
	early = mallinfo2().uordblks;
	flush_rounds(flusher, handler, 1000, 100000);
	late = mallinfo2().uordblks;
	ck_assert_uint_eq(late, early);
}
END_TEST

START_TEST(a_queue_for_a_lock_is_charged_to_the_holder)
{
	const struct thread *holder = thread_new("holder", 0);
	const struct thread *first = thread_new("first", 0),
			    *second = thread_new("second", 0);
	const struct chain *chain;

	begin(0);
	put_sleep((struct sleep){ first, TIMER, .end_ns = MS(700) });
	put_sleep((struct sleep){ holder, SYNC, .end_ns = MS(800) });
	put_sleep((struct sleep){ first, LOCK, .start_ns = MS(700),
				  .end_ns = MS(800), .waker = by(holder),
				  .object = on("m", 0) });
	put_sleep((struct sleep){ second, LOCK, .end_ns = MS(810),
				  .waker = by(first), .object = on("m", 0) });
	chain = &end(MS(1000))->findings.items[0].chain;
	ck_assert_uint_eq(chain->count, 2);
	ck_assert_str_eq(chain->steps[1].actor.name, "holder");
	ck_assert_uint_eq(chain->time_ns, MS(900));
}
END_TEST

START_TEST(time_after_the_wake_up_is_not_the_wakers)
{
	const struct thread *holder = thread_new("holder", 0),
			    *waiter = thread_new("waiter", 0);
	const struct diagnosis *diagnosis;

	begin(0);
	put_sleep((struct sleep){ holder, SYNC, .start_ns = MS(200),
				  .end_ns = MS(800) });
	put_sleep((struct sleep){ waiter, LOCK, .flags = SLEEP_HAS_RUNQUEUE,
				  .end_ns = MS(900), .runqueue_ns = MS(700),
				  .waker = by(holder) });
	diagnosis = end(MS(1000));
	ck_assert_uint_eq(diagnosis->chains.count, 2);
	ck_assert_int_eq(diagnosis->chains.items[0].steps[1].wait.kind,
			 WAIT_CPU);
	ck_assert_uint_eq(diagnosis->chains.items[0].time_ns, MS(700));
	ck_assert_int_eq(diagnosis->chains.items[1].steps[1].wait.kind,
			 WAIT_RUNNING);
}
END_TEST

/* One in ten sleeps has a stack. With _i set, the others come as links. */
START_TEST(a_sampled_chain_is_estimated_and_labelled)
{
	const struct thread *flusher = thread_new("flusher", 0),
			    *handler = thread_new("handler", 0);
	const struct chain *chain;

	begin_with(0, _i ? KNOWS_WAKER_STACKS : 0);
	for (int i = 0; i < 1000; i++) {
		struct sleep sync = { flusher, .start_ns = MS(i),
				      .end_ns = MS(i + 0.75),
				      .time_ns = MS(7.5) };
		struct sleep lock = { handler, .start_ns = MS(i),
				      .end_ns = MS(i + 1), .time_ns = MS(10),
				      .waker = by(flusher) };

		if (_i) {
			put_sleep(sync);
			put_sleep(lock);
		}
		sync.stack = SYNC;
		lock.stack = LOCK;
		if (i % 10 == 0)
			put_sleep(sync);
		if (i % 10 == i / 100)
			put_sleep(lock);
	}
	chain = &end(MS(1000))->findings.items[0].chain;
	ck_assert_int_eq(chain->steps[1].wait.kind, WAIT_SYNC);
	ck_assert_double_eq_tol(chain->time_ns, MS(750), MS(1));
	ck_assert(chain->partial);
}
END_TEST

START_TEST(the_three_verdicts)
{
	const struct thread *main_thread = thread_new("main", 0);
	const struct thread *pool_1 = thread_new("pool-1", 0),
			    *pool_2 = thread_new("pool-2", 0);
	const struct thread *java = thread_new("java", 0),
			    *lone = thread_new("lone", 0);
	const struct thread *client = thread_new("client", 0),
			    *server = thread_new("server", 0);

	begin(0);
	for (int i = 0; i < 1000; i += 100) {
		struct sleep sleep = { .stack = COND,
				       .start_ns = MS(i),
				       .end_ns = MS(i + 90),
				       .waker = by(client) };

		for (sleep.thread = pool_1; sleep.thread <= lone;
		     sleep.thread++) {
			sleep.stack = sleep.thread == java ? PARK : COND;
			put_sleep(sleep);
		}
		sleep.waker = (struct waker){ .kind = WAKER_INTERRUPT };
		sleep.stack = RECV;
		sleep.thread = client;
		sleep.object = on("socket to 10.0.0.1:80", 0);
		put_sleep(sleep);
		sleep.thread = server;
		sleep.object = on("socket at 10.0.0.2:80", 0);
		put_sleep(sleep);
	}
	assert_has(end(MS(1000))->findings.items[0].text,
		   "woken by an interrupt");
	ck_assert_int_eq(cause_verdict(cause, pool_2->id, COND), VERDICT_IDLE);
	ck_assert_int_eq(cause_verdict(cause, java->id, PARK), VERDICT_UNKNOWN);
	ck_assert_int_eq(cause_verdict(cause, lone->id, COND), VERDICT_UNKNOWN);
	ck_assert_int_eq(cause_verdict(cause, client->id, RECV),
			 VERDICT_HARMFUL);
	ck_assert_int_eq(cause_verdict(cause, server->id, RECV), VERDICT_IDLE);
	ck_assert_int_eq(cause_verdict(cause, main_thread->id, RECV),
			 VERDICT_UNKNOWN);
}
END_TEST

/* Three threads wait in a ring, which for _i == 0 is open, and a fourth behind them. */
START_TEST(only_a_cycle_is_a_deadlock)
{
	static const char *const names[] = { "a", "b", "c", "a" };
	const int32_t owners[] = { 101, 102, _i ? 100 : 104, 101 };
	const struct diagnosis *diagnosis;

	begin(0);
	for (int i = 0; i < 4; i++)
		put_sleep((struct sleep){ thread_new("worker", 0), LOCK,
					  .flags = SLEEP_UNFINISHED,
					  .end_ns = MS(1000),
					  .object = on(names[i], owners[i]) });
	thread_new("spinner", 0);
	diagnosis = end(MS(1000));
	ck_assert_uint_eq(diagnosis->stuck.count, 4);
	ck_assert_int_eq(diagnosis->findings.items[0].kind,
			 _i ? FINDING_DEADLOCK : FINDING_WAIT);
	if (_i)
		ck_assert_uint_eq(diagnosis->findings.items[0].threads, 3);
	else
		assert_has(diagnosis->findings.items[0].text,
			   "in the end for spinner (104) running");
}
END_TEST

/* make's waits end with the quick compilers, but the slow one ran all along. */
START_TEST(the_path_goes_through_the_child_that_ended_last)
{
	struct thread *make = thread_new("make", 0);
	struct thread *slow = process_new(
		make,
		"/usr/lib/gcc/cc1plus -quiet -MD slow.d -D_GNU_SOURCE src/slow.cc -o /tmp/x.s",
		MS(100));
	const struct diagnosis *diagnosis;

	begin(FIRST_TID);
	for (int i = 100; i < 700; i += 100) {
		thread_exit(process_new(make, "cc1plus quick.cc", MS(i)),
			    MS(i + 100));
		put_sleep((struct sleep){ make, WAIT, .start_ns = MS(i),
					  .end_ns = MS(i + 100) });
	}
	thread_exit(slow, MS(950));
	put_sleep((struct sleep){ make, WAIT, .start_ns = MS(700),
				  .end_ns = MS(950) });
	diagnosis = end(MS(1000));

	ck_assert_uint_eq(diagnosis->path.count, 2);
	ck_assert_str_eq(diagnosis->path.items[0].step.actor.name,
			 "cc1plus slow.cc");
	ck_assert_uint_eq(diagnosis->path.items[0].time_ns, MS(850));
	ck_assert_uint_eq(diagnosis->path.items[1].time_ns, MS(150));
	ck_assert_int_eq(diagnosis->findings.items[0].kind, FINDING_CHILD);
	ck_assert_uint_eq(diagnosis->processes.count, 8);
	ck_assert_uint_eq(diagnosis->processes.items[0].tree_on_cpu_ns,
			  MS(150 + 850 + 600));
}
END_TEST

/* The linker sleeps before its creator, the driver, has been heard of. */
START_TEST(a_child_heard_of_early_does_not_cut_the_path)
{
	struct thread *make = thread_new("make", 0);
	struct thread *driver = process_new(make, "cc", MS(700));
	struct thread *linker = process_new(driver, "ld", MS(800));
	const struct diagnosis *diagnosis;

	begin(FIRST_TID);
	put_sleep((struct sleep){ linker, SYNC, .start_ns = MS(800),
				  .end_ns = MS(1000) });
	thread_exit(linker, MS(1000));
	put_sleep((struct sleep){ driver, WAIT, .start_ns = MS(800),
				  .end_ns = MS(1000) });
	thread_exit(driver, MS(1000));
	put_sleep((struct sleep){ make, WAIT, .start_ns = MS(700),
				  .end_ns = MS(1000) });
	diagnosis = end(MS(1000));
	ck_assert_uint_eq(diagnosis->path.count, 3);
	ck_assert_uint_eq(diagnosis->path.items[0].time_ns, MS(700));
	ck_assert_uint_eq(diagnosis->path.items[1].time_ns, MS(200));
}
END_TEST

START_TEST(a_ticker_that_is_joined_is_not_the_path)
{
	struct thread *main_thread = thread_new("main", 0),
		      *ticker = thread_new("ticker", 0);
	const struct diagnosis *diagnosis;

	begin(FIRST_TID);
	for (int i = 0; i < 1000; i += 50)
		put_sleep((struct sleep){ ticker, TIMER, .start_ns = MS(i),
					  .end_ns = MS(i + 50) });
	thread_exit(ticker, MS(1000));
	put_sleep((struct sleep){ main_thread, JOIN, .start_ns = MS(960),
				  .end_ns = MS(1000) });
	diagnosis = end(MS(1000));
	ck_assert_uint_eq(diagnosis->findings.count, 0);
	ck_assert_uint_eq(diagnosis->path.items[0].time_ns, MS(960));
	ck_assert_str_eq(diagnosis->path.items[1].step.actor.name, "ticker");
	ck_assert_uint_eq(diagnosis->path.items[1].time_ns, MS(40));
}
END_TEST

/* The time is that of both stacks, and so must the count be. */
START_TEST(a_finding_counts_all_its_sleeps)
{
	const struct stack *stacks[] = {
		stack_of("main get body retry|__x64_sys_nanosleep"),
		stack_of("main put body retry|__x64_sys_nanosleep"),
	};
	const struct thread *thread = thread_new("client", 0);
	const struct diagnosis *diagnosis;

	begin(0);
	for (int i = 0; i < (_i ? 7 : 1); i++)
		put_sleep((struct sleep){ thread, stacks[i % 2],
					  .start_ns = MS(100) * i,
					  .end_ns = MS(100) * (i + 1) });
	diagnosis = end(MS(800));
	assert_has(diagnosis->findings.items[0].text,
		   _i ? "(700 ms in 7 sleeps)" : "(100 ms in 1 sleep)");
}
END_TEST

/* One thread that gets half a CPU is crowded out; eight on four CPUs are too many. */
START_TEST(other_programs_load_is_no_finding)
{
	const struct diagnosis *diagnosis;

	begin(0);
	for (int i = 0; i < (_i ? 8 : 1); i++)
		ledgers[thread_new("solver", 0)->id - 1].preempted_ns = MS(500);
	diagnosis = end(MS(1000));
	ck_assert_uint_eq(diagnosis->findings.count, _i);
	ck_assert_uint_eq(diagnosis->remarks.count, !_i);
}
END_TEST

START_TEST(cycles_in_a_corrupt_stream_do_no_harm)
{
	struct thread *one = thread_new("one", MS(2)),
		      *other = process_new(one, "other", MS(1));

	one->creator_id = other->id;
	one->parent_pid = other->pid;
	begin(FIRST_TID);
	put_sleep((struct sleep){ one, LOCK, .end_ns = MS(900),
				  .waker = by(other) });
	put_sleep((struct sleep){ other, LOCK, .end_ns = MS(900),
				  .waker = by(one) });
	put_sleep((struct sleep){ one, LOCK, .start_ns = MS(1),
				  .end_ns = MS(950), .waker = by(other) });
	ck_assert_uint_eq(end(MS(1000))->processes.count, 2);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests,
		       a_wait_is_charged_to_what_its_waker_did_meanwhile);
	tcase_add_test(tests, memory_does_not_grow_with_the_run);
	tcase_add_test(tests, a_queue_for_a_lock_is_charged_to_the_holder);
	tcase_add_test(tests, time_after_the_wake_up_is_not_the_wakers);
	tcase_add_loop_test(tests, a_sampled_chain_is_estimated_and_labelled, 0,
			    2);
	tcase_add_test(tests, the_three_verdicts);
	tcase_add_loop_test(tests, only_a_cycle_is_a_deadlock, 0, 2);
	tcase_add_test(tests, the_path_goes_through_the_child_that_ended_last);
	tcase_add_test(tests, a_child_heard_of_early_does_not_cut_the_path);
	tcase_add_test(tests, a_ticker_that_is_joined_is_not_the_path);
	tcase_add_loop_test(tests, a_finding_counts_all_its_sleeps, 0, 2);
	tcase_add_loop_test(tests, other_programs_load_is_no_finding, 0, 2);
	tcase_add_test(tests, cycles_in_a_corrupt_stream_do_no_harm);
}
