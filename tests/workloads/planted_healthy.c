// SPDX-License-Identifier: GPL-2.0
/*
 * planted_healthy SCENARIO [MILLISECONDS]
 *
 * Programs that sleep a lot, and have nothing wrong with them.
 */
#define _GNU_SOURCE
#include "planted.h"

static atomic_bool finished;
static struct queue messages;

static void idle(void)
{
	nap(duration);
}

static void paced_pool(void)
{
	while (going()) {
		queue_put(&pool_queue);
		nap(20 * MS);
	}
}

static FRAME void logger(void)
{
	for (;;)
		queue_get(&messages);
}

static void compute_and_log(void)
{
	static struct job job = { "logger", logger };

	job_start(&job);
	while (going()) {
		burn(10 * MS);
		queue_put(&messages);
	}
}

static FRAME void heartbeat(void)
{
	while (!finished)
		nap(20 * MS);
}

static void joined_ticker(void)
{
	struct job job = { "heartbeat", heartbeat };

	job_start(&job);
	spin(duration);
	finished = true;
	pthread_join(job.thread, NULL);
}

static FRAME void solve(void)
{
	spin(duration);
	finished = true;
}

static void watched_worker(void)
{
	static struct job job = { "solver", solve };

	job_start(&job);
	heartbeat();
}

static void even_children(void)
{
	child_start("solver", solve);
	child_start("solver", solve);
	children_wait();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "idle", idle },
		{ "paced_pool", paced_pool },
		{ "compute_and_log", compute_and_log },
		{ "joined_ticker", joined_ticker },
		{ "watched_worker", watched_worker },
		{ "even_children", even_children },
		{ NULL },
	};

	return scenario_main(scenarios, argc, argv);
}
