/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The programs that watch sockets. Each only finds its arguments for the rules of
 * socket_hooks.h. They take a socket as a number, so that it can be a key.
 */
#ifndef BPF_SOCKETS_H
#define BPF_SOCKETS_H

#include "waker.h"
#include "watch.h"

#define RULE_PEEK_AT(type, pointer, member)                          \
	({                                                           \
		const type *at = (const void *)(pointer);            \
		settings.rdonly_cast_id ?                            \
			((const type *)rdonly_cast(                  \
				 at, bpf_core_type_id_kernel(type))) \
				->member :                           \
			RULE_PEEK(at->member);                       \
	})
#define RULE_READ RULE_PEEK_AT
#define RULE_NET(sk)                                            \
	(bpf_core_field_exists((sk)->__sk_common.skc_net.net) ? \
		 RULE_PEEK((sk)->__sk_common.skc_net.net) :     \
		 NULL)
#define RULE_NOW bpf_ktime_get_ns
#define RULE_JIFFIES bpf_jiffies64
#define RULE_TICK_NS settings.tick_ns

#include <rules/connection.h>

static __always_inline void hook_identify(struct hook_context *hook)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	struct table_entry *entry = table_find(current);
	struct cpu_state *cpu = entry ? this_cpu() : NULL;

	if (!cpu)
		return;
	hook->task = (struct watch_task){ &entry->steps, current->pid };
	hook->cursor = watch_cursor(&cpu->step_cursor);
}

#include <rules/socket_hooks.h>
#include <rules/socket_sweep.h>

#if defined(__TARGET_ARCH_x86)
#define ARGUMENT_1(regs) ((regs)->di)
#define ARGUMENT_3(regs) ((regs)->dx)
#define ARGUMENT_4(regs) ((regs)->cx)
#else
#define ARGUMENT_1(regs) ((regs)->regs[0])
#define ARGUMENT_3(regs) ((regs)->regs[2])
#define ARGUMENT_4(regs) ((regs)->regs[3])
#endif

#define HOOK (&(struct hook_context){})

static __always_inline void take_receive(__u64 key, int bytes, int flags)
{
	if (bytes > 0 && !(flags & MSG_PEEK))
		hook_transfer(HOOK, key, bytes);
}

/* Apart, as its frame and those of an interpreter's walker would not fit the stack together. */
static __noinline const struct connection *take_write(__u64 key)
{
	return hook_transfer(HOOK, key, 0);
}

static __always_inline void take_send(void *ctx, __u64 key, int bytes)
{
	const struct connection *call = bytes > 0 ? take_write(key) : NULL;

	if (RULE_UNLIKELY(call))
		report_call(ctx, call->turn.asked_ns, call->serial);
}

static __always_inline bool is_tcp(__u64 key)
{
	return RULE_READ(struct sock, socket_at(key), sk_protocol) ==
	       IPPROTO_TCP;
}

static __always_inline void take_state(__u64 key, int old_state, int state)
{
	if (state != TCP_LISTEN && is_tcp(key))
		hook_tcp_state(HOOK, key, old_state, state);
}

SEC("raw_tp/inet_sock_set_state")
int on_tcp_state(__u64 *ctx)
{
	take_state(ctx[0], ctx[1], ctx[2]);
	return 0;
}

SEC("raw_tp/sk_data_ready")
int on_data_ready(__u64 *ctx)
{
	hook_arrival(HOOK, ctx[0]);
	return 0;
}

SEC("raw_tp/sock_recv_length")
int on_receive(__u64 *ctx)
{
	take_receive(ctx[0], ctx[1], ctx[2]);
	return 0;
}

SEC("raw_tp/sock_send_length")
int on_send(__u64 *ctx)
{
	take_send(ctx, ctx[0], ctx[1]);
	return 0;
}

/*
 * From Linux 7.0 a task can be preempted in a raw tracepoint's program, and that
 * CPU then skips the program until the task is back. perf runs these four with
 * preemption off. A 0 from one would hide the event from perf's other users.
 */
SEC("tp/sock/inet_sock_set_state")
int on_perf_tcp_state(struct trace_event_raw_inet_sock_set_state *event)
{
	take_state((__u64)event->skaddr, event->oldstate, event->newstate);
	return 1;
}

SEC("tp/sock/sk_data_ready")
int on_perf_data_ready(struct trace_event_raw_sk_data_ready *event)
{
	hook_arrival(HOOK, (__u64)event->skaddr);
	return 1;
}

SEC("tp/sock/sock_recv_length")
int on_perf_receive(struct trace_event_raw_sock_msg_length *event)
{
	take_receive((__u64)event->sk, event->ret, event->flags);
	return 1;
}

SEC("tp/sock/sock_send_length")
int on_perf_send(struct trace_event_raw_sock_msg_length *event)
{
	take_send(event, (__u64)event->sk, event->ret);
	return 1;
}

/* The next four stand in for the tracepoints of data, which came in Linux 6.3. */
SEC("kprobe/sock_def_readable")
int on_readable(struct pt_regs *regs)
{
	hook_arrival(HOOK, ARGUMENT_1(regs));
	return 0;
}

SEC("raw_tp/tcp_rcv_space_adjust")
int on_tcp_read(__u64 *ctx)
{
	hook_transfer(HOOK, ctx[0], 1);
	return 0;
}

/* Every kind of write comes here, sendfile() too, once its data is counted. */
SEC("kprobe/__tcp_push_pending_frames")
int on_tcp_push(struct pt_regs *regs)
{
	take_send(regs, ARGUMENT_1(regs), 1);
	return 0;
}

SEC("kprobe/unix_stream_read_actor")
int on_unix_read(struct pt_regs *regs)
{
	const struct unix_stream_read_state *state = (void *)ARGUMENT_4(regs);
	const struct socket *socket = RULE_PEEK(state->socket);

	if (!(RULE_PEEK(state->flags) & MSG_PEEK) && (int)ARGUMENT_3(regs) > 0)
		hook_transfer(HOOK, (__u64)RULE_PEEK(socket->sk),
			      ARGUMENT_3(regs));
	return 0;
}

SEC("raw_tp/inet_sock_set_state")
int on_tcp_listen(__u64 *ctx)
{
	if ((int)ctx[2] == TCP_LISTEN && is_tcp(ctx[0]) && report_listen(ctx))
		socket_mark_served(NULL, socket_at(ctx[0]), false);
	return 0;
}

SEC("kprobe/unix_listen")
int on_unix_listen(void *ctx)
{
	report_listen(ctx);
	return 0;
}

/* It is too large for the stack, and only the tool's one thread scans. */
struct request_record scanned_listener SEC(".data.scan");

SEC("iter/task_file")
int scan_files(struct bpf_iter__task_file *ctx)
{
	const struct task_struct *task = ctx->task;
	const struct file *file = ctx->file;

	if (task && file &&
	    scan_file(NULL, file, task->pid, variables.scan_flags,
		      &scanned_listener))
		bpf_seq_write(ctx->meta->seq, &scanned_listener,
			      sizeof(scanned_listener));
	return 0;
}

struct sweep {
	__u32 first, flags;
};

static long sweep_next(__u32 index, const struct sweep *sweep)
{
	sweep_bucket(NULL, sweep->first + index, sweep->flags);
	return 0;
}

/* The tool runs it, with the first bucket, their number and the flags. */
SEC("raw_tp")
int sweep_sockets(__u64 *ctx)
{
	struct sweep sweep = { ctx[0], ctx[2] };

	bpf_loop(ctx[1], sweep_next, &sweep, 0);
	return 0;
}

#endif
