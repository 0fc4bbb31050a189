# SPDX-License-Identifier: GPL-2.0
obj-m := sleepprof.o
sleepprof-y := $(addprefix module/, access.o attributes.o calls.o exit_probe.o \
	file.o hooks.o listeners.o main.o regs.o resume.o snapshot.o table.o \
	tracker.o waker.o)

# define_trace.h includes events.h again, by the search path.
ccflags-y := -I$(src)/include -I$(src)/module
ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'
