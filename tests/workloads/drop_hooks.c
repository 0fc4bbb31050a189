// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into sleepprof, it detaches the BPF programs that $DROP_HOOKS names when
 * SIGURG comes. The profile is then worthless, and the time that is saved is theirs.
 */
#define _GNU_SOURCE
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int links[32], count;

/* Their descriptors stay in use, as libbpf will close them. */
static void drop(int signal)
{
	if (!count)
		abort();
	for (int i = 0; i < count; i++)
		dup2(STDIN_FILENO, links[i]);
}

static struct bpf_link *note(const struct bpf_program *program,
			     struct bpf_link *link)
{
	sigaction(SIGURG,
		  &(struct sigaction){ .sa_handler = drop,
				       .sa_flags = SA_RESTART },
		  NULL);
	if (link && count < 32 &&
	    !fnmatch(getenv("DROP_HOOKS"), bpf_program__name(program),
		     FNM_EXTMATCH))
		links[count++] = bpf_link__fd(link);
	return link;
}

struct bpf_link *bpf_program__attach(const struct bpf_program *program)
{
	return note(program, NEXT(bpf_program__attach)(program));
}

struct bpf_link *
bpf_program__attach_perf_event(const struct bpf_program *program, int event)
{
	return note(program,
		    NEXT(bpf_program__attach_perf_event)(program, event));
}
