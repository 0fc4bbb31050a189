/* SPDX-License-Identifier: GPL-2.0 */
/* The random side of length-weighted sampling. */
#ifndef RULES_RANK_H
#define RULES_RANK_H

#include <rules/state.h>

/* SplitMix64: any seed will do, and it takes no lock. */
static inline __u64 cookie_draw(__u64 *seed)
{
	__u64 bits = *seed += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
	return bits ^ (bits >> 31);
}

/*
 * @ns over a number in (0, 1], saturating. The number is the upper half of the
 * cookie, so the lower half stays uniform among the sleeps that a filter keeps.
 */
static inline __u64 rank_compute(__u64 ns, __u64 cookie)
{
	__u64 divisor = (cookie >> 32) + 1;
	__u64 whole, rest;

	if (RULE_LIKELY(!(ns >> 32)))
		return RULE_DIVIDE(ns << 32, divisor);

	whole = RULE_DIVIDE(ns, divisor);
	rest = ns - whole * divisor;
	if (whole >> 32)
		return ~0ULL;
	return (whole << 32) + RULE_DIVIDE(rest << 32, divisor);
}

/* Whether rank_compute() would reach @threshold_ns. Most short sleeps need no division. */
static inline bool rank_reaches(__u64 ns, __u64 cookie, __u64 threshold_ns)
{
	if (ns >= threshold_ns)
		return true;
	if (RULE_LIKELY(!(threshold_ns >> 32)))
		return ns << 32 >= threshold_ns * ((cookie >> 32) + 1);
	return rank_compute(ns, cookie) >= threshold_ns;
}

#endif
