// SPDX-License-Identifier: GPL-2.0
/*
 * closed_loop PORT QUESTION
 *
 * Eight connections to the loopback each ask again as soon as they have an answer,
 * which must come in one piece. After every 64 answers it prints the real time, in
 * microseconds.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS 8
#define ANSWERS_A_LINE 64

static void ask(int fd, const char *question)
{
	if (write(fd, question, strlen(question)) < 0)
		err(1, "write");
}

static void count_answer(void)
{
	static unsigned long answers;
	struct timespec now;

	if (++answers % ANSWERS_A_LINE)
		return;
	clock_gettime(CLOCK_REALTIME, &now);
	printf("%ld%06ld\n", now.tv_sec, now.tv_nsec / 1000);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET,
				       htons(atoi(argv[1])),
				       { htonl(INADDR_LOOPBACK) } };
	struct epoll_event events[CONNECTIONS];
	int set = epoll_create1(0);
	char answer[4096];

	for (int i = 0; i < CONNECTIONS; i++) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);
		struct epoll_event readable = { EPOLLIN, { .fd = fd } };

		if (connect(fd, (void *)&address, sizeof(address)) ||
		    epoll_ctl(set, EPOLL_CTL_ADD, fd, &readable))
			err(1, "connect");
		ask(fd, argv[2]);
	}
	for (;;) {
		for (int i = epoll_wait(set, events, CONNECTIONS, -1);
		     i-- > 0;) {
			if (read(events[i].data.fd, answer, sizeof(answer)) <=
			    0)
				errx(1, "the server has closed a connection");
			count_answer();
			ask(events[i].data.fd, argv[2]);
		}
	}
}
