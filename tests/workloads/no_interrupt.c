// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into sleepprof, it stands in for Xen PV, where a program can be attached to
 * irq_work_entry and never runs.
 */
#define _GNU_SOURCE
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

struct bpf_link *bpf_program__attach(const struct bpf_program *program)
{
	__typeof__(&bpf_program__attach) attach = dlsym(RTLD_NEXT, __func__);
	struct bpf_link *link = attach(program);

	/* Its descriptor stays in use, as libbpf will close it. */
	if (link && !strcmp(bpf_program__name(program), "on_irq_work"))
		dup2(STDIN_FILENO, bpf_link__fd(link));
	return link;
}
