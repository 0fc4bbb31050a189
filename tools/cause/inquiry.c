// SPDX-License-Identifier: GPL-2.0
#include "cause/inquiry.h"

void inquiry_add(struct inquiry *inquiry, const struct finding *finding,
		 double weight)
{
	struct diagnosis *diagnosis = inquiry->diagnosis;
	size_t i = diagnosis->findings.count;
	struct finding *findings;

	inquiry_push(inquiry, &diagnosis->findings, *finding);
	if (inquiry->error)
		return;
	findings = diagnosis->findings.items;
	for (; i && findings[i - 1].weight < weight; i--)
		findings[i] = findings[i - 1];
	findings[i] = *finding;
	findings[i].weight = weight;
}
