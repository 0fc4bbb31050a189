// SPDX-License-Identifier: GPL-2.0
#include "cause/analysis_ctx.h"

void finding_add(struct analysis_ctx *ctx, const struct finding *finding,
		 double weight)
{
	struct diagnosis *diagnosis = ctx->diagnosis;
	size_t i = diagnosis->findings.count;
	struct finding *findings;

	ctx_push(ctx, &diagnosis->findings, *finding);
	if (ctx->error)
		return;
	findings = diagnosis->findings.items;
	for (; i && findings[i - 1].weight < weight; i--)
		findings[i] = findings[i - 1];
	findings[i] = *finding;
	findings[i].weight = weight;
}
