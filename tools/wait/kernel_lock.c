// SPDX-License-Identifier: GPL-2.0
#include "wait/kernel_lock.h"

#include "base/macros.h"
#include "wait/names.h"

#define LOCK_FUNCTIONS \
	"schedule* rwsem_* mutex_lock* rt_mutex_* rtlock_* rwbase_* percpu_* down_read* down_write* down killable_* xfs_ilock* btrfs_inode_lock"

/* Locks, by the kernel functions that take them. Each function sleeps for only one lock. */
static const struct {
	const char *object, *takers;
	/* The system calls in which it is the lock of their descriptor's inode. */
	const char *calls;
} locks[] = {
	{ "the address space",
	  "mmap_*_lock* lock_mm_and_find_vma do_user_addr_fault do_page_fault vm_mmap_pgoff vm_munmap do_mprotect_pkey do_madvise madvise_lock *sys_brk *sys_mremap do_mremap *sys_munmap dup_mmap dup_mm mm_populate",
	  NULL },
	{ "a directory",
	  "path_openat open_last_lookups lookup_slow walk_component do_unlinkat filename_unlinkat do_rmdir filename_rmdir filename_create start_dirop iterate_dir lock_rename lock_two_directories",
	  "getdents*" },
	{ "a file",
	  "ext4_*_write_iter xfs_file_*write* btrfs_buffered_write btrfs_direct_write generic_file_write_iter shmem_file_write_iter do_truncate",
	  "write writev pwrite* ftruncate" },
	{ "a shared file offset", "fdget_pos", NULL },
	{ "a pipe", "*pipe_read *pipe_write", NULL },
	{ "a socket", "lock_sock*", NULL },
};

void kernel_lock_name(const struct stack *stack, struct wait *wait)
{
	for (uint32_t i = stack->count; i-- > stack_user_depth(stack);) {
		const struct frame *frame = stack->frames[i];
		struct name_span stem = frame_stem(frame);

		if (frame->flags & (FRAME_UNNAMED | FRAME_MARKER))
			return;
		if (list_has(LOCK_FUNCTIONS, stem))
			continue;
		for (size_t j = 0; j < ARRAY_SIZE(locks) && !wait->locked;
		     j++) {
			if (!list_has(locks[j].takers, stem))
				continue;
			wait->locked = locks[j].object;
			if (list_has(locks[j].calls, span_of(wait->syscall)))
				wait->argument = ARGUMENT_DESCRIPTOR;
		}
		wait->locker = frame->name;
		return;
	}
}
