// SPDX-License-Identifier: GPL-2.0
/*
 * Runs commands in a guest, one at a time, for scripts/lib/guest.py.
 *
 * Both ends exchange frames over the virtio port on standard input. Input is
 * sent only on request, so a command that never reads cannot clog the port.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT STDIN_FILENO
/* The most that the port's driver takes in one write. */
#define PACKET_SIZE 32768

enum kind {
	/* From the host. */
	RUN = 'r', /* a shell script */
	INPUT = 'i', /* at most PIPE_BUF bytes; none for the end */
	KILL = 'k',
	PING = 'p', /* echoed, and sent once unasked when the guest is up */
	/* To the host. */
	WANT_INPUT = 'w',
	OUTPUT = 'o',
	ERRORS = 'e',
	EXITED = 'x', /* one byte: the status as a shell gives it */
};

struct header {
	uint32_t kind;
	uint32_t size;
};

struct packet {
	struct header header;
	char data[PACKET_SIZE - sizeof(struct header)];
};

/* Descriptors are -1 once closed, which poll() ignores. */
struct command {
	pid_t pid;
	int pidfd;
	int pipes[3];
	bool input_requested;
};

static void port_read(void *buffer, size_t size)
{
	while (size) {
		ssize_t got = read(PORT, buffer, size);

		if (got <= 0)
			err(1, "reading from the host");
		buffer += got;
		size -= got;
	}
}

static void packet_send(struct packet *packet, enum kind kind, size_t size)
{
	packet->header = (struct header){ kind, size };
	size += sizeof(packet->header);
	if (write(PORT, packet, size) != (ssize_t)size)
		err(1, "writing to the host");
}

static void notice_send(enum kind kind)
{
	struct packet packet;

	packet_send(&packet, kind, 0);
}

static void descriptor_close(int *fd)
{
	close(*fd);
	*fd = -1;
}

static void command_start(struct command *command, const char *script)
{
	int child_ends[3];

	for (int fd = 0; fd < 3; fd++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			err(1, "pipe");
		/* Any user may open /dev/stdout again. */
		fchmod(ends[0], 0666);
		child_ends[fd] = ends[fd != STDIN_FILENO];
		command->pipes[fd] = ends[fd == STDIN_FILENO];
	}
	command->pid = fork();
	if (!command->pid) {
		setsid();
		signal(SIGPIPE, SIG_DFL);
		for (int fd = 0; fd < 3; fd++)
			dup2(child_ends[fd], fd);
		execl("/.boot/bin/busybox", "sh", "-c", script, NULL);
		err(126, "sh");
	}
	command->pidfd = pidfd_open(command->pid, 0);
	if (command->pidfd < 0)
		err(1, "starting a command");
	command->input_requested = false;
	for (int fd = 0; fd < 3; fd++)
		close(child_ends[fd]);
}

/* Forwards what the pipe holds now. Returns whether there was anything. */
static bool command_forward(struct command *command, int fd)
{
	struct packet packet;
	int pending = 0;
	ssize_t got;

	ioctl(command->pipes[fd], FIONREAD, &pending);
	for (int left = pending; left > 0; left -= got) {
		got = read(command->pipes[fd], packet.data,
			   sizeof(packet.data));
		if (got <= 0)
			err(1, "reading a command's output");
		packet_send(&packet, fd == STDOUT_FILENO ? OUTPUT : ERRORS,
			    got);
	}
	return pending;
}

/* Does not wait for children that the command left holding its pipes. */
static void command_finish(struct command *command)
{
	struct packet packet;
	int status;

	waitpid(command->pid, &status, 0);
	command_forward(command, STDOUT_FILENO);
	command_forward(command, STDERR_FILENO);
	for (int fd = 0; fd < 3; fd++)
		descriptor_close(&command->pipes[fd]);
	descriptor_close(&command->pidfd);
	packet.data[0] = (char)(WIFEXITED(status) ? WEXITSTATUS(status) :
						    128 + WTERMSIG(status));
	packet_send(&packet, EXITED, 1);
}

static void request_serve(struct command *command)
{
	int *input = &command->pipes[STDIN_FILENO];
	struct header header;
	char *data;

	port_read(&header, sizeof(header));
	data = calloc(1, header.size + 1);
	if (!data)
		err(1, "a request of %u bytes", header.size);
	port_read(data, header.size);

	if (header.kind == RUN) {
		command_start(command, data);
	} else if (header.kind == INPUT) {
		command->input_requested = false;
		if (!header.size || write(*input, data, header.size) < 0)
			descriptor_close(input);
	} else if (header.kind == KILL && command->pidfd >= 0) {
		kill(-command->pid, SIGKILL);
		kill(command->pid, SIGKILL);
	} else if (header.kind == PING) {
		notice_send(PING);
	}
	free(data);
}

static void event_serve(struct command *command)
{
	struct pollfd fds[] = {
		{ command->input_requested ? -1 : command->pipes[0], POLLOUT },
		{ command->pipes[1], POLLIN },
		{ command->pipes[2], POLLIN },
		{ command->pidfd, POLLIN },
		{ PORT, POLLIN },
	};

	if (poll(fds, sizeof(fds) / sizeof(*fds), -1) < 0)
		return;
	if (fds[0].revents) {
		command->input_requested = true;
		notice_send(WANT_INPUT);
	}
	for (int fd = 1; fd < 3; fd++)
		if (fds[fd].revents && !command_forward(command, fd))
			descriptor_close(&command->pipes[fd]);
	if (fds[3].revents)
		command_finish(command);
	if (fds[4].revents)
		request_serve(command);
}

int main(void)
{
	struct command command = { .pidfd = -1, .pipes = { -1, -1, -1 } };
	struct sched_param priority = { .sched_priority = 1 };

	/* A storm of tasks must not keep us from answering: that is a hang. */
	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority);
	signal(SIGPIPE, SIG_IGN);
	notice_send(PING);
	for (;;)
		event_serve(&command);
}
