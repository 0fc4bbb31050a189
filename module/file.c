// SPDX-License-Identifier: GPL-2.0
/*
 * The task is still inside its system call, so the arguments mean what they
 * meant. All of this its owner can also read in /proc.
 */
#include <asm/syscall.h>
#include <linux/compat.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/poll.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <net/af_unix.h>
#include <net/inet_hashtables.h>

#include "file.h"

#define RULE_COPY copy_from_kernel_nofault
#define RULE_PEEK(member)                                                \
	({                                                               \
		__unqual_scalar_typeof(member) value;                    \
		if (RULE_COPY((void *)&value, &(member), sizeof(value))) \
			memset((void *)&value, 0, sizeof(value));        \
		value;                                                   \
	})
#if IS_ENABLED(CONFIG_IPV6)
#define RULE_COPY_IPV6(to, sk, member) \
	RULE_COPY(to, &(sk)->__sk_common.member, 16)
#else
#define RULE_COPY_IPV6(...) ((void)0)
#endif
#define RULE_NTOHS ntohs

#include <rules/socket.h>

/* d_path() may take locks that sleep with PREEMPT_RT, as d_dname() may anywhere. */
static void path_describe(const struct file *file, struct sleepprof_file *out)
{
	const struct dentry *dentry = file->f_path.dentry;
	char *path = ERR_PTR(-EAGAIN);

	if (S_ISFIFO(out->mode) && IS_ROOT(dentry))
		return;
	if (!IS_ENABLED(CONFIG_PREEMPT_RT) && current->fs &&
	    !(dentry->d_op && dentry->d_op->d_dname))
		path = d_path(&file->f_path, out->name, sizeof(out->name));
	if (!IS_ERR(path)) {
		size_t size = out->name + sizeof(out->name) - path;

		memmove(out->name, path, size);
		memset(out->name + size, 0, sizeof(out->name) - size);
		return;
	}

	memset(out->name, 0, sizeof(out->name));
	out->flags |= SLEEPPROF_FILE_TRUNCATED;
	out->name[0] = '/';
	rcu_read_lock();
	strscpy(out->name + 1, (const char *)READ_ONCE(dentry->d_name.name),
		sizeof(out->name) - 1);
	rcu_read_unlock();
}

static bool is_poll(int number)
{
#ifdef __NR_poll
	if (number == __NR_poll)
		return true;
#endif
	return number == __NR_ppoll;
}

/* The one descriptor that a poll() awaits input on, or -1. */
static int polled_descriptor(const unsigned long *arguments)
{
	struct pollfd entry;

	if (arguments[1] != 1 ||
	    copy_from_user_nofault(&entry, (void __user *)arguments[0],
				   sizeof(entry)))
		return -1;
	return entry.events & POLLOUT ? -1 : entry.fd;
}

static int waited_descriptor(struct sleepprof_file *out)
{
	struct pt_regs *regs = task_pt_regs(current);
	int number = syscall_get_nr(current, regs);
	unsigned long arguments[6];

	if (number < 0)
		return -1;
	syscall_get_arguments(current, regs, arguments);
	if (!is_poll(number))
		return arguments[0] > INT_MAX ? -1 : arguments[0];
	out->flags = SLEEPPROF_FILE_POLLED;
	return polled_descriptor(arguments);
}

void file_read_waited(struct sleepprof_file *out, u32 state)
{
	const struct inode *inode;
	struct file *file;

	memset(out, 0, sizeof(*out));
	out->fd = -1;
	if (state_is_runnable(state) || !current->files ||
	    in_compat_syscall() ||
	    current->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING))
		return;
	out->fd = waited_descriptor(out);
	file = out->fd < 0 ? NULL : fget(out->fd);
	if (!file)
		return;

	inode = file_inode(file);
	out->mode = inode->i_mode & S_IFMT;
	out->inode = inode->i_ino;
	out->device = inode->i_sb->s_dev;
	if (file->f_mode & FMODE_WRITE)
		out->flags |= SLEEPPROF_FILE_WRITABLE;
	if (S_ISSOCK(out->mode))
		socket_describe(file->private_data, out);
	else if (out->mode)
		path_describe(file, out);
	fput(file);
}
