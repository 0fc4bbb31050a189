// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's rules for sockets and the tool's meter, on a simulated server. Each
 * listener takes its own fixed time, so a request that is mixed up with another shows.
 */
#include "base/duration.h"
#include "fake_sockets.h"
#include "request/meter.h"
#include "suite.h"

#define PEERS_MAX 64
#define LISTENERS 4 /* the first two are TCP's */
#define QUEUED_NS NS_PER_MS
#define START_NS (100 * NS_PER_S)
#define QUESTION 64
#define ANSWER 100

struct conditions {
	int peers;
	struct request_sizes sizes;
	uint64_t read_period_ns;
	/* In percent. */
	int late_writes, missed_reads, missed_last_writes, missed_closes;
	/* No other thread reads before a write's hook has run. */
	bool one_thread;
	/* In percent: the hook of a Unix socket's read finds the entry locked. */
	int locked_reads;
};

/* A socket's memory, which is reused at once, by either family. */
struct memory {
	union {
		struct sock sk;
		struct tcp_sock tcp;
		struct unix_sock local;
	};
	struct socket_alloc file;
	struct sk_buff data;
};

/* One client, and the thread that serves it. */
struct far_end {
	enum {
		CLOSED,
		IDLE,
		ARRIVED,
		SERVED
	} phase;
	uint64_t due_ns;
	int listener;
	struct memory *own, *far;
	struct step_chain chain;
	/* When the hook of the last write is to run. */
	enum {
		HAS_RUN,
		BEFORE_ARRIVAL_HOOK,
		AFTER_ARRIVAL,
		AFTER_READ
	} hook_due;
	uint64_t slept_ns;
};

static struct world {
	struct sink sink;
	struct conditions conditions;
	unsigned short seed[3];
	struct watch watch;
	struct run_info info;
	struct meter *meter;
	struct memory memory[2 * PEERS_MAX], listeners[LISTENERS];
	struct memory *free[2 * PEERS_MAX];
	size_t free_count;
	struct unix_address paths[LISTENERS];
	struct inet_bind_bucket bucket;
	struct far_end peers[PEERS_MAX];
	uint32_t made;
	uint64_t answered[LISTENERS];

	struct request_sums sums[LISTENERS];
	uint32_t open[LISTENERS];
	uint64_t part_ns[PART_KIND_COUNT];
	char notes[2048];
} world;

static uint64_t latency_ns(int listener)
{
	return (3 + 2 * listener) * NS_PER_MS;
}

static bool chance(int percent)
{
	return nrand48(world.seed) % 100 < percent;
}

#define HOOK (&(struct hook_context){ .watch = &world.watch })

static uint64_t key_of(const struct memory *memory)
{
	return (uintptr_t)&memory->sk;
}

static bool is_tcp(int listener)
{
	return listener < LISTENERS / 2;
}

static void socket_init(struct memory *memory, int listener, int state)
{
	struct sock *sk = &memory->sk;

	memset(memory, 0, sizeof(*memory));
	world.made++;
	memory->file =
		(struct socket_alloc){ { .sk = sk }, { S_IFSOCK, world.made } };
	sk->sk_socket = &memory->file.socket;
	sk->sk_type = SOCK_STREAM;
	sk->sk_receive_queue.prev = &memory->data;
	sk->__sk_common.skc_state = state;
	sk->__sk_common.skc_family = is_tcp(listener) ? AF_INET : AF_UNIX;
	if (!is_tcp(listener)) {
		memory->local.addr = &world.paths[listener];
		return;
	}
	memory->tcp.inet_conn.icsk_bind_hash = &world.bucket;
	sk->sk_protocol = IPPROTO_TCP;
	sk->sk_max_ack_backlog = 1;
	sk->__sk_common.skc_num = 1000 + listener;
	sk->__sk_common.skc_portpair = world.made << 16 | (1000 + listener);
	/* Some wrap at once. */
	memory->tcp.rcv_nxt = memory->tcp.copied_seq =
		-(nrand48(world.seed) % 500);
	memory->tcp.write_seq = memory->tcp.snd_nxt = memory->tcp.snd_una =
		-(nrand48(world.seed) % 500);
}

static void run_write_hook(struct far_end *peer)
{
	peer->hook_due = HAS_RUN;
	hook_transfer(HOOK, key_of(peer->own), 0);
}

static void connect_peer(struct far_end *peer)
{
	peer->listener = nrand48(world.seed) % LISTENERS;
	peer->own = world.free[--world.free_count];
	peer->far = world.free[--world.free_count];
	socket_init(peer->own, peer->listener, TCP_ESTABLISHED);
	socket_init(peer->far, LISTENERS - 1, TCP_ESTABLISHED);
	peer->far->local.addr = NULL;
	peer->far->local.peer = &peer->own->sk;
	if (is_tcp(peer->listener))
		hook_tcp_state(HOOK, key_of(peer->own), TCP_SYN_RECV,
			       TCP_ESTABLISHED);
	else
		peer->own->local.peer = &peer->far->sk;
}

static void close_peer(struct far_end *peer)
{
	struct memory *both[] = { peer->own, peer->far };
	int first = chance(50);

	if (peer->hook_due && !chance(world.conditions.missed_last_writes))
		run_write_hook(peer);
	peer->hook_due = HAS_RUN;
	if (is_tcp(peer->listener) && !chance(world.conditions.missed_closes))
		hook_tcp_state(HOOK, key_of(peer->own), TCP_ESTABLISHED,
			       TCP_FIN_WAIT1);
	for (int i = 0; i < 2; i++) {
		both[i]->sk.__sk_common.skc_state = TCP_CLOSE;
		both[i]->sk.__sk_common.skc_flags = BIT(SOCK_DEAD);
		both[i]->sk.sk_socket = NULL;
		world.free[world.free_count++] = both[i ^ first];
	}
}

static void deliver(struct memory *to, uint32_t bytes)
{
	to->data.len = bytes;
	to->sk.sk_receive_queue.qlen = 1;
	hook_arrival(HOOK, key_of(to));
}

static void ask(struct far_end *peer)
{
	struct watch_task server = fake_task;
	struct tcp_sock *tcp = &peer->own->tcp;

	if (is_tcp(peer->listener)) {
		tcp->snd_wl1 = tcp->rcv_nxt;
		tcp->rcv_nxt += QUESTION;
		tcp->bytes_received += QUESTION;
		tcp->snd_una = tcp->write_seq;
		tcp->tcp_clock_cache = fake_now_ns;
		tcp->inet_conn.icsk_ack.lrcvtime = RULE_JIFFIES();
	}
	if (peer->hook_due == BEFORE_ARRIVAL_HOOK)
		run_write_hook(peer);
	fake_task = (struct watch_task){};
	deliver(peer->own, QUESTION);
	fake_task = server;
	if (peer->hook_due == AFTER_ARRIVAL)
		run_write_hook(peer);
}

static void read_while_locked(struct far_end *peer)
{
	uint64_t key = key_of(peer->own);
	struct connection *connection = connection_lock(
		&world.watch, slot_find(&world.watch, key), key);

	hook_transfer(HOOK, key, QUESTION);
	connection_unlock(connection);
}

static void take_question(struct far_end *peer)
{
	bool tcp = is_tcp(peer->listener);
	int locked_reads = tcp ? 0 : world.conditions.locked_reads;

	peer->own->sk.sk_receive_queue.qlen = 0;
	if (tcp)
		peer->own->tcp.copied_seq += QUESTION;
	if (locked_reads && chance(locked_reads))
		read_while_locked(peer);
	else if (!tcp || peer->hook_due ||
		 !chance(world.conditions.missed_reads))
		hook_transfer(HOOK, key_of(peer->own), QUESTION);
	if (peer->hook_due)
		run_write_hook(peer);
	peer->slept_ns = fake_now_ns;
}

static void answer(struct far_end *peer)
{
	struct tcp_sock *tcp = &peer->own->tcp;

	step_log_sleep(&world.watch, &fake_cursor, &fake_task,
		       &(struct sleepprof_finish_event){
			       .state = SLEEPPROF_STATE_INTERRUPTIBLE,
			       .start_ns = peer->slept_ns,
			       .blocked_ns = fake_now_ns - peer->slept_ns });
	world.answered[peer->listener]++;
	if (!is_tcp(peer->listener)) {
		deliver(peer->far, ANSWER);
		peer->far->sk.sk_receive_queue.qlen = 0;
		return;
	}
	tcp->snd_nxt = tcp->write_seq += ANSWER;
	tcp->bytes_sent += ANSWER;
	tcp->tcp_clock_cache = fake_now_ns;
	tcp->first_tx_mstamp = fake_now_ns / NS_PER_US;
	tcp->lsndtime = RULE_JIFFIES();
	if (!chance(world.conditions.late_writes))
		run_write_hook(peer);
	else if (!world.conditions.one_thread && chance(50))
		peer->hook_due = AFTER_READ;
	else
		peer->hook_due = chance(50) ? AFTER_ARRIVAL :
					      BEFORE_ARRIVAL_HOOK;
}

static void advance(struct far_end *peer, bool may_ask)
{
	uint64_t pause_ns = (1 + nrand48(world.seed) % 500) * NS_PER_US;

	fake_task = (struct watch_task){ &peer->chain, 1 + peer - world.peers };
	if (peer->phase == CLOSED) {
		connect_peer(peer);
		peer->phase = IDLE;
	} else if (peer->phase == IDLE && (!may_ask || chance(15))) {
		close_peer(peer);
		peer->phase = CLOSED;
		pause_ns = may_ask ? pause_ns : UINT64_MAX / 2;
	} else if (peer->phase == IDLE) {
		ask(peer);
		peer->phase = ARRIVED;
		pause_ns = QUEUED_NS;
	} else if (peer->phase == ARRIVED) {
		take_question(peer);
		peer->phase = SERVED;
		pause_ns = latency_ns(peer->listener) - QUEUED_NS;
	} else {
		answer(peer);
		peer->phase = IDLE;
	}
	peer->due_ns = fake_now_ns + pause_ns;
}

static int listener_of(const struct endpoint *endpoint)
{
	return endpoint->address[strlen(endpoint->address) - 1] - '0';
}

static int collect(struct sink *sink, const struct item *item)
{
	const struct endpoint *endpoint = item_endpoint(item);
	int listener = endpoint ? listener_of(endpoint) : 0;

	if (item->type == ITEM_NOTE)
		strcat(world.notes, item->note);
	else if (item->type == ITEM_REQUEST_GAUGE)
		world.open[listener] = item->gauge->open;
	else if (item->type == ITEM_REQUEST_SLICE)
		return request_sums_merge(&world.sums[listener],
					  &item->slice->sums);
	if (item->type != ITEM_REQUEST || item->request->unfinished)
		return 0;
	ck_assert_uint_eq(item->request->time_ns, latency_ns(listener));
	for (uint32_t i = 0; i < item->request->part_count; i++)
		world.part_ns[item->request->parts[i].kind] +=
			item->request->parts[i].time_ns;
	return 0;
}

static bool find_process(void *context, int32_t tid, struct endpoint *process)
{
	process->name = "server";
	process->program = process->cgroup = process->container = NULL;
	process->pid = process->inner_pid = 1;
	return true;
}

static const struct thread *find_task(void *context, int32_t tid)
{
	static struct thread thread = { .pid = 1 };

	thread.tid = tid;
	return &thread;
}

static bool task_listens(void *context, const struct thread *thread)
{
	return true;
}

static void read_log(void)
{
	uint32_t end;

	if (meter_find_end(world.meter, &end))
		ck_assert_int_eq(meter_read(world.meter, end, fake_now_ns), 0);
}

static void sweep(enum item_type mark)
{
	uint32_t flags;

	read_log();
	flags = meter_begin_sweep(world.meter);
	for (uint32_t i = 0; i < world.watch.sizes.buckets; i++) {
		sweep_bucket(&world.watch, i, flags);
		read_log();
	}
	ck_assert_int_eq(meter_end_sweep(world.meter, mark, fake_now_ns), 0);
}

static void add_listener(int index)
{
	struct memory *memory = &world.listeners[index];
	struct unix_address *path = &world.paths[index];
	struct request_record found;

	path->refcnt.refs.counter = 2;
	path->len = 2 + sprintf(path->name + 2, "/run/%d", index);
	socket_init(memory, index, TCP_LISTEN);
	ck_assert(scan_file(&world.watch,
			    &(struct file){ &memory->file.vfs_inode,
					    &memory->file.socket },
			    1, REQUEST_ADOPT_ALL, &found));
	ck_assert_int_eq(meter_add_listener(world.meter, &found), 0);
}

static void set_up(struct conditions conditions, int seed)
{
	struct watch *watch = &world.watch;
	struct request_sizes sizes = conditions.sizes;

	world.sink.put = collect;
	world.conditions = conditions;
	world.seed[1] = seed;
	world.info.start_ns = fake_now_ns = START_NS;
	watch->sizes = sizes;
	watch->buckets = calloc(sizes.buckets, sizeof(*watch->buckets));
	watch->connections = calloc(sizes.buckets * BUCKET_WAYS,
				    sizeof(*watch->connections));
	watch->records = calloc(sizes.records + 1, sizeof(*watch->records));
	watch->steps = calloc(sizes.cpu_steps, sizeof(*watch->steps));
	world.meter = meter_create(
		&(struct meter_config){
			.info = &world.info,
			.sink = &world.sink,
			.logs = { sizes, 1, watch->records, watch->steps },
			.find_process = find_process,
			.tasks = { find_task, task_listens } },
		fake_now_ns);
	for (size_t i = 0; i < ARRAY_SIZE(world.memory); i++)
		world.free[world.free_count++] = &world.memory[i];
	for (int i = 0; i < LISTENERS; i++)
		add_listener(i);
	sweep(ITEM_TICK);
}

/* Two seconds of requests, with a cut now and then, and then all connections close. */
static void simulate(struct conditions conditions, int seed)
{
	uint64_t read_ns = START_NS, reads = 0;

	set_up(conditions, seed);
	for (;;) {
		struct far_end *next = world.peers;

		for (int i = 1; i < conditions.peers; i++)
			if (world.peers[i].due_ns < next->due_ns)
				next = &world.peers[i];
		if (next->due_ns > UINT64_MAX / 4)
			break;
		fake_now_ns = MAX(fake_now_ns, next->due_ns);
		advance(next, fake_now_ns < START_NS + 2 * NS_PER_S);
		if (fake_now_ns < read_ns + conditions.read_period_ns)
			continue;
		read_ns = fake_now_ns;
		read_log();
		if (++reads % 5 == 0)
			sweep(reads % 20 ? ITEM_TICK : ITEM_CUT);
		ck_assert_int_eq(meter_tick(world.meter, fake_now_ns), 0);
	}
	sweep(ITEM_END);
}

/* Gives the share of the requests that were timed. None has a wrong time. */
static double check_times(void)
{
	uint64_t timed = 0, answered = 0;

	for (int i = 0; i < LISTENERS; i++) {
		const uint64_t *tallies = world.sums[i].tallies;

		ck_assert_uint_gt(tallies[TALLY_TIMED], 0);
		ck_assert_uint_le(tallies[TALLY_ANSWERED], world.answered[i]);
		ck_assert_uint_eq(tallies[TALLY_TIME_NS],
				  tallies[TALLY_TIMED] * latency_ns(i));
		ck_assert_uint_eq(world.sums[i].longest_ns, latency_ns(i));
		ck_assert_int_eq(request_sums_withheld(&world.sums[i]),
				 DOUBT_NONE);
		ck_assert_uint_eq(tallies[TALLY_UNANSWERED], 0);
		ck_assert_uint_eq(world.open[i], 0);
		timed += tallies[TALLY_TIMED];
		answered += world.answered[i];
	}
	ck_assert_uint_gt(answered, 5000);
	return (double)timed / (double)answered;
}

static const struct conditions roomy = {
	40, { 64, 4096, 4096 }, 20 * NS_PER_MS, 0, 0, 0, 0, false, 0
};

START_TEST(every_request_is_exact_as_addresses_are_reused)
{
	simulate(roomy, _i);
	ck_assert(check_times() == 1);
	for (int i = 0; i < LISTENERS; i++)
		ck_assert_uint_eq(world.sums[i].tallies[TALLY_QUEUED_NS],
				  world.answered[i] * QUEUED_NS);
	ck_assert_str_eq(world.notes, "");
	ck_assert_uint_gt(world.part_ns[PART_SLEEP], world.part_ns[PART_QUEUE]);
	ck_assert_uint_eq(world.part_ns[PART_RUNNING], 0);
}
END_TEST

START_TEST(late_and_missed_hooks_change_no_latency)
{
	struct conditions conditions = roomy;

	conditions.late_writes = _i % 2 ? 40 : 0;
	conditions.missed_reads = _i % 2 ? 0 : 40;
	conditions.missed_closes = 10;
	simulate(conditions, _i);
	ck_assert(check_times() == 1);
	ck_assert_str_eq(world.notes, "");
}
END_TEST

START_TEST(a_missed_read_before_a_late_write_is_not_timed)
{
	struct conditions conditions = roomy;

	conditions.late_writes = conditions.missed_reads = 10;
	simulate(conditions, _i);
	ck_assert(check_times() > 0.98);
}
END_TEST

START_TEST(a_unix_read_that_gave_up_is_counted_and_not_timed)
{
	struct conditions conditions = roomy;

	conditions.locked_reads = 5;
	simulate(conditions, _i);
	for (int i = 0; i < LISTENERS; i++) {
		ck_assert_uint_eq(world.sums[i].tallies[TALLY_ANSWERED],
				  world.answered[i]);
		ck_assert_uint_eq(world.sums[i].tallies[TALLY_HANDSHAKES], 0);
	}
	ck_assert(check_times() < 1);
}
END_TEST

START_TEST(splice_with_late_or_missed_writes_is_exact)
{
	struct conditions conditions = roomy;

	conditions.late_writes = 60;
	conditions.missed_reads = 100;
	conditions.missed_last_writes = 50;
	conditions.one_thread = true;
	simulate(conditions, _i);
	ck_assert(check_times() == 1);
}
END_TEST

START_TEST(a_full_table_is_told_and_mixes_nothing)
{
	struct conditions conditions = roomy;

	conditions.sizes.buckets = 2;
	conditions.late_writes = 20;
	simulate(conditions, _i);
	ck_assert(check_times() < 1);
	ck_assert_ptr_nonnull(strstr(world.notes, "table of sockets was full"));
}
END_TEST

START_TEST(an_overwritten_log_is_told_and_mixes_nothing)
{
	struct conditions conditions = roomy;

	conditions.sizes.records = 128;
	conditions.sizes.cpu_steps = 64;
	simulate(conditions, _i);
	ck_assert(check_times() < 1);
	ck_assert_ptr_nonnull(strstr(world.notes, "fell behind"));
	ck_assert_uint_gt(world.part_ns[PART_UNREAD], 0);
	ck_assert_uint_eq(world.part_ns[PART_RUNNING], 0);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(
		tests, every_request_is_exact_as_addresses_are_reused, 0, 3);
	tcase_add_loop_test(tests, late_and_missed_hooks_change_no_latency, 0,
			    4);
	tcase_add_loop_test(
		tests, a_missed_read_before_a_late_write_is_not_timed, 0, 3);
	tcase_add_loop_test(
		tests, a_unix_read_that_gave_up_is_counted_and_not_timed, 0, 3);
	tcase_add_loop_test(tests, splice_with_late_or_missed_writes_is_exact,
			    0, 3);
	tcase_add_loop_test(tests, a_full_table_is_told_and_mixes_nothing, 0,
			    3);
	tcase_add_loop_test(tests, an_overwritten_log_is_told_and_mixes_nothing,
			    0, 3);
}
