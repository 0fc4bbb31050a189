/* SPDX-License-Identifier: GPL-2.0 */
#ifndef BASE_MACROS_H
#define BASE_MACROS_H

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1ULL << (n))
#define DIV_ROUND_UP(n, d) (((n) + (d)-1) / (d))

#define container_of(pointer, type, member) \
	((type *)((char *)(pointer)-offsetof(type, member)))

/* These three evaluate an argument twice. */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

#define __noinline __attribute__((noinline))
#define __printf(string, first) __attribute__((format(printf, string, first)))

#endif
