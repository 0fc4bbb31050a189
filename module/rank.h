/* SPDX-License-Identifier: GPL-2.0 */
/* The random side of length-weighted sampling. */
#ifndef SLEEPPROF_RANK_H
#define SLEEPPROF_RANK_H

#include <linux/limits.h>
#include <linux/math64.h>

/* SplitMix64: any seed will do, and it takes no lock. */
static inline u64 cookie_draw(u64 *seed)
{
	u64 bits = *seed += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
	return bits ^ (bits >> 31);
}

/*
 * @ns over a number in (0, 1], saturating. The number is the upper half of the
 * cookie, so the lower half stays uniform among the sleeps that a filter keeps.
 */
static inline u64 rank_compute(u64 ns, u64 cookie)
{
	u64 divisor = (cookie >> 32) + 1;
	u64 whole, rest;

	if (likely(ns <= U32_MAX))
		return div64_u64(ns << 32, divisor);

	whole = div64_u64_rem(ns, divisor, &rest);
	if (whole > U32_MAX)
		return U64_MAX;
	return (whole << 32) + div64_u64(rest << 32, divisor);
}

#endif
