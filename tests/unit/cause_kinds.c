// SPDX-License-Identifier: GPL-2.0
/* The kind of wait of stacks as real kernels and runtimes give them. */
#include "cause_stream.h"

#define FUTEX "|do_syscall_64 __x64_sys_futex do_futex futex_wait schedule"
#define READ "|do_syscall_64 ksys_read vfs_read "

static const struct {
	const char *stack;
	enum wait_kind kind;
	const char *syscall;
	const char *function;
} cases[] = {
	{ "main get ___pthread_mutex_lock __GI___lll_lock_wait" FUTEX,
	  WAIT_MUTEX, "futex", "get" },
	{ "main get pthread_cond_wait@@GLIBC_2.3.2 ?" FUTEX, WAIT_CONDITION,
	  "futex", "get" },
	{ "main get pthread_rwlock_wrlock" FUTEX, WAIT_RWLOCK, "futex", "get" },
	{ "main run PyEval_RestoreThread ? pthread_cond_timedwait" FUTEX,
	  WAIT_GIL, "futex", "PyEval_RestoreThread" },
	{ "main _PyEval_EvalFrameDefault ? pthread_cond_timedwait" FUTEX,
	  WAIT_GIL, "futex", "_PyEval_EvalFrameDefault" },
	{ "main _PyEval_EvalFrameDefault pool_wait pthread_cond_wait" FUTEX,
	  WAIT_CONDITION, "futex", "pool_wait" },
	{ "body Unsafe_Park Parker::park pthread_cond_wait" FUTEX, WAIT_PARK,
	  "futex", "body" },
	{ "main app::get std::sys::sync::mutex::futex::Mutex::lock_contended" FUTEX,
	  WAIT_MUTEX, "futex", "app::get" },
	{ "main heap_update XactLockTableWait LockAcquire ProcSleep WaitLatch|__x64_sys_epoll_wait ep_poll",
	  WAIT_ROW_LOCK, "epoll_wait", "heap_update" },
	{ "main" READ "anon_pipe_read", WAIT_PIPE_READ, "read", "main" },
	{ "main" READ "sock_read_iter tcp_recvmsg", WAIT_SOCKET_READ, "read",
	  "main" },
	{ "main" READ "filemap_read io_schedule", WAIT_DISK_READ, "read",
	  "main" },
	{ "main" READ
	  "pipe_read asm_exc_page_fault handle_mm_fault io_schedule",
	  WAIT_PAGE_FAULT, "read", "main" },
	{ "main" READ "pipe_read __mutex_lock.constprop.0", WAIT_KERNEL_LOCK,
	  "read", "main" },
	{ "main|__arm64_sys_fdatasync do_fsync jbd2_log_wait_commit", WAIT_SYNC,
	  "fdatasync", "main" },
	{ "main|__x64_sys_fcntl fcntl_setlk", WAIT_FILE_LOCK, "fcntl", "main" },
	{ "main|__do_sys_wait4 do_wait", WAIT_CHILD, "wait4", "main" },
	{ "main poll_once|__x64_sys_clock_nanosleep", WAIT_TIMER,
	  "clock_nanosleep", "poll_once" },
	{ "main send_with_retry|__x64_sys_clock_nanosleep", WAIT_BACKOFF,
	  "clock_nanosleep", "send_with_retry" },
	{ "main|__x64_sys_ioctl some_driver", WAIT_OTHER, "ioctl", "main" },
	/* The kernel's symbols are hidden. */
	{ "main get pthread_mutex_lock|? ?", WAIT_MUTEX, "futex", "get" },
	{ "?", WAIT_OTHER, "", NULL },
};

START_TEST(stacks_get_their_kind)
{
	const struct wait *wait = cause_wait(cause, stack_of(cases[_i].stack));

	ck_assert_str_eq(wait_class(wait->kind)->name,
			 wait_class(cases[_i].kind)->name);
	ck_assert_str_eq(wait->syscall, cases[_i].syscall);
	ck_assert_pstr_eq(wait->function, cases[_i].function);
}
END_TEST

START_TEST(every_kind_has_words)
{
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		ck_assert(wait_class(kind)->name && wait_class(kind)->doing &&
			  wait_class(kind)->ended);
}
END_TEST

START_TEST(a_late_name_changes_the_verdict)
{
	const struct stack *stack = stack_of("main ?" FUTEX);
	struct frame named = { .name = pool_string(pool,
						   "pthread_mutex_lock") };
	const struct thread *thread = thread_new("worker", 0);

	begin(0);
	put_sleep((struct sleep){ thread, stack, .end_ns = MS(900) });
	frame_rename(stack->frames[1], &named);
	put((struct item){ ITEM_RENAME, .frame = stack->frames[1] });
	end(MS(1000));
	ck_assert_int_eq(cause_verdict(cause, thread->id, stack),
			 VERDICT_HARMFUL);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, stacks_get_their_kind, 0, ARRAY_SIZE(cases));
	tcase_add_test(tests, every_kind_has_words);
	tcase_add_test(tests, a_late_name_changes_the_verdict);
}
