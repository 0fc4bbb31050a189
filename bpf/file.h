/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The file that the current task has just waited on. It is still inside its
 * system call, so the arguments mean what they meant.
 */
#ifndef BPF_FILE_H
#define BPF_FILE_H

#include "io_uring.h"
#include "table.h"

#include <rules/polled.h>
#include <rules/socket.h>

#define PATH_DEPTH_MAX 24
#define NAME_MASK (SLEEPPROF_FILE_NAME_SIZE - 1)

/* A path is built from the middle backwards. The verifier needs the rest. */
struct path_buffer {
	char bytes[2 * SLEEPPROF_FILE_NAME_SIZE];
	__u32 start;
	const struct dentry *dentry;
	const struct mount *mount;
	struct {
		const struct dentry *dentry;
		const struct vfsmount *mount;
	} root;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct path_buffer);
} path_buffers SEC(".maps");

static __always_inline struct path_buffer *path_buffer(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&path_buffers, &zero);
}

/*
 * The functions that are not static are verified once, on their own, and not at
 * each turn of the loops that call them.
 */
int path_step(void);
int file_describe(__u64 address, struct sleepprof_file *out);
int sleep_read_file(struct sleepprof_file *out);
__u64 file_of_descriptor(__u32 fd);
int descriptor_is_readable(__u32 fd);

/* Gives 0 to go on, 1 at the root, or -1 if there is no room. */
__noinline int path_step(void)
{
	struct path_buffer *path = path_buffer();
	const struct dentry *dentry, *parent;
	const struct mount *mount;
	__u32 length;

	if (!path)
		return -1;
	dentry = path->dentry;
	mount = path->mount;
	if (dentry == path->root.dentry && &mount->mnt == path->root.mount)
		return 1;
	if (dentry == RULE_PEEK(mount->mnt.mnt_root)) {
		path->dentry = RULE_PEEK(mount->mnt_mountpoint);
		path->mount = RULE_PEEK(mount->mnt_parent);
		return path->mount == mount;
	}
	parent = RULE_PEEK(dentry->d_parent);
	length = RULE_PEEK(dentry->d_name.len);
	if (length >= path->start)
		return -1;
	path->start -= length;
	barrier();
	bpf_probe_read_kernel(&path->bytes[path->start & NAME_MASK],
			      length & NAME_MASK,
			      RULE_PEEK(dentry->d_name.name));
	path->bytes[--path->start & NAME_MASK] = '/';
	path->dentry = parent;
	/* Such as a memfd, which is in no folder. */
	return parent == dentry;
}

static __noinline void path_describe(const struct file *file,
				     struct sleepprof_file *out)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct dentry *dentry = RULE_PEEK(file->f_path.dentry);
	const struct fs_struct *fs = RULE_PEEK(task->fs);
	struct path_buffer *path = path_buffer();
	int result = 0;

	if (!path ||
	    (out->mode == S_IFIFO && RULE_PEEK(dentry->d_parent) == dentry))
		return;
	if (!RULE_PEEK(dentry->d_hash.pprev) &&
	    RULE_PEEK(dentry->d_parent) != dentry)
		out->flags |= SLEEPPROF_FILE_DELETED;
	path->start = NAME_MASK;
	path->bytes[NAME_MASK] = '\0';
	path->dentry = dentry;
	path->mount = (void *)RULE_PEEK(file->f_path.mnt) -
		      bpf_core_field_offset(struct mount, mnt);
	path->root.dentry = RULE_PEEK(fs->root.dentry);
	path->root.mount = RULE_PEEK(fs->root.mnt);
	for (int i = 0; i < PATH_DEPTH_MAX && !result; i++)
		result = path_step();
	if (result != 1)
		out->flags |= SLEEPPROF_FILE_TRUNCATED;
	if (result == 1 && path->start == NAME_MASK)
		path->bytes[--path->start & NAME_MASK] = '/';
	bpf_probe_read_kernel_str(out->name, sizeof(out->name),
				  &path->bytes[path->start & NAME_MASK]);
}

static __always_inline __u16 file_mode(const struct file *file)
{
	const struct inode *inode = RULE_PEEK(file->f_inode);

	return RULE_PEEK(inode->i_mode) & S_IFMT;
}

__noinline int file_describe(__u64 address, struct sleepprof_file *out)
{
	const struct file *file = (void *)address;
	const struct inode *inode;
	const struct super_block *super;

	if (!file || !out)
		return 0;
	inode = RULE_PEEK(file->f_inode);
	super = RULE_PEEK(inode->i_sb);
	out->mode = file_mode(file);
	out->inode = RULE_PEEK(inode->i_ino);
	out->device = RULE_PEEK(super->s_dev);
	if (RULE_PEEK(file->f_mode) & FMODE_WRITE)
		out->flags |= SLEEPPROF_FILE_WRITABLE;
	if (out->mode == S_IFSOCK)
		socket_describe(RULE_PEEK(file->private_data), out);
	else if (out->mode)
		path_describe(file, out);
	return 0;
}

__noinline __u64 file_of_descriptor(__u32 fd)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct files_struct *files = RULE_PEEK(task->files);
	const struct fdtable *table = RULE_PEEK(files->fdt);
	__u64 file = 0;

	if (fd < RULE_PEEK(table->max_fds))
		bpf_probe_read_kernel(&file, sizeof(file),
				      RULE_PEEK(table->fd) + fd);
	return file;
}

/* Only sockets and pipes can be told. */
__noinline int descriptor_is_readable(__u32 fd)
{
	const struct file *file = (void *)file_of_descriptor(fd);
	const struct pipe_inode_info *pipe = RULE_PEEK(file->private_data);

	if (file_mode(file) == S_IFIFO)
		return RULE_PEEK(pipe->head) != RULE_PEEK(pipe->tail);
	return file_mode(file) == S_IFSOCK &&
	       socket_is_readable((const void *)pipe);
}

struct search {
	__u64 address;
	__u64 read_set, write_set;
	struct polled_set set;
};

int search_try(struct polled_set *set, int fd, bool reads, bool writes);

__noinline int search_try(struct polled_set *set, int fd, bool reads,
			  bool writes)
{
	if (!set || fd < 0 || !(reads || writes))
		return 0;
	set->size++;
	if (reads && descriptor_is_readable(fd))
		polled_note(&set->readable, fd);
	if (writes)
		polled_note(&set->written, fd);
	return 0;
}

struct pollfd {
	int fd;
	short events, revents;
};

static long poll_try(__u32 index, struct search *search)
{
	struct pollfd entry;

	if (bpf_probe_read_user(&entry, sizeof(entry),
				(struct pollfd *)search->address + index))
		search->set.readable = POLLED_SEVERAL;
	search_try(&search->set, entry.fd, entry.events & POLLIN,
		   entry.events & POLLOUT);
	return 0;
}

static long select_try(__u32 fd, struct search *search)
{
	search_try(&search->set, (int)fd,
		   search->read_set >> (fd % POLLED_MAX) & 1,
		   search->write_set >> (fd % POLLED_MAX) & 1);
	return 0;
}

static __noinline int poll_descriptor(__u64 array, __u32 count,
				      struct sleepprof_file *out)
{
	struct search search = { .address = array, .set = POLLED_SET_EMPTY };
	struct pollfd entry;

	/* A lone one is what was waited for, even if the wait timed out. */
	if (count == 1 &&
	    !bpf_probe_read_user(&entry, sizeof(entry), (void *)array) &&
	    !(entry.events & POLLOUT))
		return entry.fd;
	if (count <= POLLED_MAX)
		bpf_loop(count, poll_try, &search, 0);
	return polled_choose(&search.set, out);
}

/* A set that is NULL reads as empty. */
static __noinline int select_descriptor(__u32 count, __u64 reads, __u64 writes,
					struct sleepprof_file *out)
{
	struct search search = { .set = POLLED_SET_EMPTY };

	bpf_probe_read_user(&search.read_set, sizeof(__u64), (void *)reads);
	bpf_probe_read_user(&search.write_set, sizeof(__u64), (void *)writes);
	if (count <= POLLED_MAX)
		bpf_loop(count, select_try, &search, 0);
	return polled_choose(&search.set, out);
}

/* The head of the ready list came first, and so made the wake-up. */
static __noinline void epoll_describe(__u32 fd, struct sleepprof_file *out)
{
	const struct file *file = (void *)file_of_descriptor(fd);
	const struct eventpoll *set = RULE_PEEK(file->private_data);
	const struct list_head *first = RULE_PEEK(set->rdllist.next);
	const struct epitem *item =
		(void *)first - bpf_core_field_offset(struct epitem, rdllink);

	if (!first || first == &set->rdllist)
		return;
	out->fd = RULE_PEEK(item->ffd.fd);
	file_describe((__u64)RULE_PEEK(item->ffd.file), out);
}

struct system_call {
	int number; /* negative outside one */
	__u64 arguments[3];
};

static __always_inline struct system_call current_call(void)
{
	const struct pt_regs *regs =
		(void *)bpf_task_pt_regs(bpf_get_current_task_btf());

#if defined(__TARGET_ARCH_x86)
	return (struct system_call){ regs->orig_ax,
				     { regs->di, regs->si, regs->dx } };
#else
	return (struct system_call){
		regs->syscallno, { regs->regs[0], regs->regs[1], regs->regs[2] }
	};
#endif
}

#define IS_ONE_OF(number, list)                            \
	((number) == (list)[0] || (number) == (list)[1] || \
	 (number) == (list)[sizeof(list) / sizeof((list)[0]) - 1])

__noinline int sleep_read_file(struct sleepprof_file *out)
{
	const struct table_entry *entry = table_find_current();
	struct system_call call = current_call();

	if (!out)
		return 0;
	__builtin_memset(out, 0, sizeof(*out));
	out->fd = -1;
	if (call.number < 0) {
		out->flags = SLEEPPROF_FILE_FAULT;
		return file_describe(entry ? entry->fault_file : 0, out);
	}
	out->flags = SLEEPPROF_FILE_POLLED;
	if (IS_ONE_OF(call.number, settings.epoll)) {
		epoll_describe(call.arguments[0], out);
		return 0;
	}
	if (call.number == NR_IO_URING_ENTER)
		return file_describe(
			(__u64)io_uring_ready_file(
				(void *)file_of_descriptor(call.arguments[0])),
			out);
	if (IS_ONE_OF(call.number, settings.poll)) {
		out->fd = poll_descriptor(call.arguments[0], call.arguments[1],
					  out);
	} else if (IS_ONE_OF(call.number, settings.select)) {
		out->fd = select_descriptor(call.arguments[0],
					    call.arguments[1],
					    call.arguments[2], out);
	} else {
		out->fd = (int)call.arguments[0];
		out->flags = 0;
	}
	return file_describe(file_of_descriptor(out->fd), out);
}

#endif
