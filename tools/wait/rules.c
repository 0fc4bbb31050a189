// SPDX-License-Identifier: GPL-2.0
#include "wait/rules.h"

#include <assert.h>

#define READS "read readv pread* recv*"
#define WRITES "write writev pwrite* send*"

/*
 * Waits that can occur in any system call, such as a page fault, are tried before the
 * calls.
 */
static const struct wait_rule first_rules[] = {
	{ WAIT_STOPPED,
	  .kernel = "do_signal_stop ptrace_stop do_freezer_trap refrigerator" },
	{ WAIT_SYNC,
	  .syscall = "fsync fdatasync sync syncfs msync sync_file_range*" },
	{ WAIT_SYNC,
	  .kernel =
		  "vfs_fsync* do_fsync ext4_sync_file xfs_file_fsync btrfs_sync_file" },
	{ WAIT_MEMORY,
	  .kernel =
		  "try_to_free_* try_to_compact_pages mem_cgroup_handle_over_high reclaim_throttle" },
	{ WAIT_KERNEL_LOCK,
	  .kernel =
		  "rwsem_down_* mutex_lock* percpu_rwsem_wait rtlock_slowlock* down_read* down_write* lock_sock" },
	{ WAIT_PAGE_FAULT,
	  .kernel =
		  "handle_mm_fault do_user_addr_fault do_page_fault filemap_fault do_swap_page" },
	{ WAIT_FILE_LOCK, .syscall = "flock" },
	{ WAIT_FILE_LOCK,
	  .kernel = "fcntl_setlk* do_lock_file_wait locks_lock_inode_wait" },
	{},
};

static const struct wait_rule last_rules[] = {
	/* Native programs, which build their own waits out of the C library's. */
	{ WAIT_ROW_LOCK, CALLS_POLL,
	  .user = "XactLockTableWait LockTuple heap_acquire_tuplock" },
	{ WAIT_LOCK,
	  .user = "ProcSleep WaitOnLock LockAcquire* LWLockAcquire* LWLockWaitForVar perform_spin_delay s_lock",
	  .own_futex = true },
	{ WAIT_MUTEX, CALLS_FUTEX,
	  .user = "*Mutex::lock_contended *RawMutex::lock_slow *Mutex::LockSlow*" },
	{ WAIT_RWLOCK, CALLS_FUTEX,
	  .user = "*RwLock::read_contended *RwLock::write_contended *RawRwLock::lock_*" },
	{ WAIT_TIMER, CALLS_POLL, .user = "*_sleep *_usleep" },

	/* The C library. */
	{ WAIT_NAME_LOOKUP, CALLS_POLL " " READS " connect",
	  .user = "getaddrinfo gethostby* getnameinfo res_*query res_*search res_*send" },
	{ WAIT_CONDITION, CALLS_FUTEX,
	  .user = "pthread_cond_* cnd_wait cnd_timedwait *Condvar::wait* std::condition_variable::wait*" },
	{ WAIT_MUTEX, CALLS_FUTEX,
	  .user = "pthread_mutex_* mtx_lock mtx_timedlock lll_lock_wait*" },
	{ WAIT_MUTEX, .kernel = "futex_lock_pi" },
	{ WAIT_RWLOCK, CALLS_FUTEX, .user = "pthread_rwlock_*" },
	{ WAIT_JOIN, CALLS_FUTEX,
	  .user = "pthread_join pthread_clockjoin* pthread_timedjoin* thrd_join std::thread::join*" },
	{ WAIT_BARRIER, CALLS_FUTEX,
	  .user = "pthread_barrier_wait gomp_*barrier_wait*" },
	{ WAIT_SEMAPHORE, CALLS_FUTEX,
	  .user = "sem_wait sem_timedwait sem_clockwait new_sem_wait*" },
	{ WAIT_SEMAPHORE, .syscall = "semop semtimedop" },
	/* Distributions strip libgomp, and nearly all of its own waits are barriers. */
	{ WAIT_BARRIER, CALLS_FUTEX, .file = "libgomp*" },
	{ WAIT_FUTEX, .syscall = CALLS_FUTEX },

	{ WAIT_CHILD, .syscall = "wait4 waitid waitpid vfork" },
	{ WAIT_CHILD, .kernel = "do_wait wait_for_vfork_done" },
	{ WAIT_CHILD, "clone*", .kernel = "wait_for_completion*" },
	{ WAIT_TIMER, .syscall = CALLS_SLEEP },
	{ WAIT_TIMER,
	  .kernel = "do_nanosleep hrtimer_nanosleep* timerfd_read*" },
	{ WAIT_SIGNAL, .syscall = "pause *sigsuspend *sigtimedwait*" },
	{ WAIT_SIGNAL, .kernel = "sigsuspend do_sigtimedwait signalfd_read*" },
	{ WAIT_POLL, .syscall = CALLS_POLL },
	{ WAIT_POLL,
	  .kernel =
		  "do_sys_poll do_select do_epoll_wait ep_poll eventfd_read inotify_read do_msgrcv do_mq_timedreceive" },

	/* Descriptors, by what is behind them. */
	{ WAIT_PIPE_READ, .kernel = "*pipe_read pipe_wait_readable" },
	{ WAIT_PIPE_OPEN, .kernel = "fifo_open" },
	{ WAIT_PIPE_WRITE, .kernel = "*pipe_write pipe_wait_writable" },
	{ WAIT_TERMINAL, .kernel = "n_tty_read" },
	{ WAIT_PIPE_WRITE, .kernel = "n_tty_write" },
	{ WAIT_ACCEPT, .syscall = "accept*" },
	{ WAIT_CONNECT, .syscall = "connect" },
	{ WAIT_SOCKET_READ, .syscall = "recv*" },
	{ WAIT_SOCKET_READ, READS, .kernel = "sock_read_iter sock_recvmsg" },
	{ WAIT_SOCKET_WRITE, .syscall = "send sendto sendmsg sendmmsg" },
	{ WAIT_SOCKET_WRITE,
	  .kernel =
		  "sock_write_iter sk_stream_wait_memory sock_alloc_send_pskb" },
	{ WAIT_DISK_READ, READS,
	  .kernel =
		  "filemap_* io_schedule* *file_read_iter iomap_dio_rw blkdev_read_iter" },
	{ WAIT_DISK_WRITE, WRITES,
	  .kernel =
		  "balance_dirty_pages* io_schedule* *_write_iter generic_perform_write iomap_dio_rw" },
	{ WAIT_DISK,
	  .kernel =
		  "io_schedule* jbd2_log_wait_commit wait_on_buffer wait_transaction_locked folio_wait_bit* submit_bio_wait xfs_buf_* rpc_wait_bit_killable p9_client_rpc request_wait_answer" },
	{ WAIT_WORK, .kernel = "kthread kthreadd io_wq_worker" },
	{},
};

static void rules_add(struct rule_table *table, const struct wait_rule *rule)
{
	for (; rule && rule->kind != WAIT_OTHER; rule++) {
		assert(table->count < RULE_LIMIT);
		table->rules[table->count++] = rule;
	}
}

void rule_table_init(struct rule_table *table)
{
	table->count = 0;
	rules_add(table, first_rules);
	for_each_language(language)
		rules_add(table, language->wait_rules);
	rules_add(table, last_rules);
}
