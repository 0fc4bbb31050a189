// SPDX-License-Identifier: GPL-2.0
#include "cause/chain.h"

#include "base/duration.h"
#include "base/macros.h"
#include "model/diagnosis.h"

/* These three bound the memory, and the work for one sleep. */
#define LINK_LIMIT 65536
#define CHILD_LIMIT 16
#define VISIT_LIMIT 256
/* A rare sample of a tiny sleep would otherwise outweigh all the others. */
#define WEIGHT_LIMIT 64
/*
 * The stock back end thins by taking all sleeps in short windows. A sleep that
 * is longer than this reaches outside them.
 */
#define SHARP_NS (5 * NS_PER_MS)

struct walk {
	struct model *model;
	const struct task *sleeper;
	bool blurred;
	int visits_left;
	int error;
};

/* A part of the first sleep, on its way down a chain. */
struct slice {
	uint64_t from_ns;
	uint64_t to_ns;
	double weight;
	unsigned int depth;
	bool partial;
};

static double slice_ns(const struct slice *slice)
{
	return (double)elapsed(slice->from_ns, slice->to_ns) * slice->weight;
}

static struct slice slice_clip(struct slice slice, uint64_t from_ns,
			       uint64_t to_ns)
{
	slice.from_ns = MAX(slice.from_ns, from_ns);
	slice.to_ns = MIN(slice.to_ns, to_ns);
	return slice;
}

static void links_free(struct model *model, struct link *link)
{
	while (link) {
		struct link *next = link->next;

		links_free(model, link->children);
		free(link);
		model->link_count--;
		link = next;
	}
}

void chain_clear(struct model *model)
{
	for (struct spot *spot = model->spots; spot; spot = spot->hh.next)
		links_free(model, take_pointer(spot->chains));
}

/* A newcomer to a full list takes the place of the smallest. May be NULL. */
static struct link *link_get(struct walk *walk, struct link **list,
			     struct spot *spot, uint64_t role)
{
	struct link *smallest = NULL, *link;
	unsigned int count = 0;

	for (; *list; list = &link->next, count++) {
		link = *list;
		if (link->spot == spot && link->role == role)
			return link;
		if (!smallest || link->time_ns < smallest->time_ns)
			smallest = link;
	}
	if (count >= CHILD_LIMIT || walk->model->link_count >= LINK_LIMIT) {
		link = smallest;
		if (!link)
			return NULL;
		links_free(walk->model, link->children);
		*link = (struct link){ .next = link->next };
	} else {
		link = calloc(1, sizeof(*link));
		if (!link) {
			walk->error = -ENOMEM;
			return NULL;
		}
		walk->model->link_count++;
		*list = link;
	}
	link->spot = spot;
	link->role = role;
	return link;
}

static void link_add(struct link *link, struct task *task, double ns,
		     bool partial)
{
	link->time_ns += ns;
	if (partial)
		link->partial_ns += ns;
	if (ns > 0)
		vote_cast(&link->task, task, ns);
}

static void end_at(struct walk *walk, struct link *parent, struct spot *spot,
		   struct task *task, double ns, bool partial)
{
	struct link *link =
		ns ? link_get(walk, &parent->children, spot, task->role) : NULL;

	if (!link)
		return;
	link_add(link, task, ns, partial);
	link->own_ns += ns;
	if (walk->blurred && spot == &walk->model->running)
		link->blurred_ns += ns;
}

static void follow(struct walk *walk, struct link *link, struct task *task,
		   struct slice slice);

static void charge(struct walk *walk, struct link *link, struct task *task,
		   const struct episode *episode, struct slice slice)
{
	struct slice asleep = slice_clip(slice, 0, episode->wake_ns);
	struct slice queued = slice_clip(slice, episode->wake_ns, UINT64_MAX);

	link_add(link, task, slice_ns(&slice), slice.partial);
	if (spot_has(link->spot, TRAIT_FINAL) ||
	    ++asleep.depth == CHAIN_LIMIT) {
		link->own_ns += slice_ns(&slice);
		return;
	}
	end_at(walk, link, &walk->model->ready, task, slice_ns(&queued),
	       slice.partial);
	if (episode->waker && episode->waker != walk->sleeper &&
	    asleep.from_ns < asleep.to_ns)
		follow(walk, link, episode->waker, asleep);
	else
		link->own_ns += slice_ns(&asleep);
}

/* Where the history does not reach back, what it holds stands for the rest. */
static struct slice slice_within_history(struct slice slice,
					 const struct task *task)
{
	const struct episode *oldest = task_episode(task, HISTORY_LIMIT - 1);
	double whole;

	slice = slice_clip(slice, task->born_ns, UINT64_MAX);
	/* Its history has been given up since its exit. */
	if (task->sites && !task->history && task->exit_ns)
		slice.from_ns = slice.to_ns;
	if (task->history_count <= HISTORY_LIMIT ||
	    oldest->start_ns <= slice.from_ns)
		return slice;

	whole = slice_ns(&slice);
	slice.from_ns = oldest->start_ns;
	slice.partial = true;
	if (slice.from_ns < slice.to_ns)
		slice.weight = whole / (double)(slice.to_ns - slice.from_ns);
	return slice;
}

static bool same_lock(const struct spot *a, const struct spot *b)
{
	return a->wait.kind == b->wait.kind && a->key.object == b->key.object &&
	       spot_has(a, TRAIT_LOCK);
}

/* Returns the time that the task's sleep takes out of the slice. */
static double follow_sleep(struct walk *walk, struct link *link,
			   struct task *task, const struct episode *episode,
			   struct slice slice)
{
	double all_ns = slice_ns(&slice);

	slice = slice_clip(slice, episode->start_ns, episode->end_ns);
	if (episode->weight > 1 && slice_ns(&slice) > 0)
		slice.weight *=
			MIN(episode->weight,
			    MAX(WEIGHT_LIMIT, all_ns / slice_ns(&slice)));
	slice.partial |= episode->partial;
	if (same_lock(link->spot, episode->spot)) {
		link->own_ns += slice_ns(&slice);
		return slice_ns(&slice);
	}
	link = link_get(walk, &link->children, episode->spot, task->role);
	if (link)
		charge(walk, link, task, episode, slice);
	return slice_ns(&slice);
}

/*
 * Goes back through what task did in the slice. If it queued for the same lock,
 * it held that only from its own wake-up on: that episode is returned.
 */
static const struct episode *follow_task(struct walk *walk, struct link *link,
					 struct task *task, struct slice whole)
{
	struct slice slice = slice_within_history(whole, task);
	const struct episode *episode;
	double asleep_ns = 0;

	for (uint64_t age = 0; (episode = task_episode(task, age)); age++) {
		if (episode->start_ns >= slice.to_ns)
			continue;
		if (episode->end_ns <= slice.from_ns) {
			episode = NULL;
			break;
		}
		if (--walk->visits_left < 0)
			return NULL;
		if (episode->waker && same_lock(link->spot, episode->spot))
			break;
		asleep_ns += follow_sleep(walk, link, task, episode, slice);
	}
	if (episode) {
		struct slice queued =
			slice_clip(whole, episode->wake_ns, episode->end_ns);

		end_at(walk, link, &walk->model->ready, task, slice_ns(&queued),
		       slice.partial);
		asleep_ns *= whole.weight / slice.weight;
		slice = slice_clip(whole, episode->end_ns, UINT64_MAX);
	}
	/* Weighted sleeps can make this negative. Over many it evens out. */
	end_at(walk, link, &walk->model->running, task,
	       slice_ns(&slice) - asleep_ns, slice.partial);
	return episode;
}

static void follow(struct walk *walk, struct link *link, struct task *task,
		   struct slice slice)
{
	while (slice.from_ns < slice.to_ns) {
		const struct episode *queued =
			follow_task(walk, link, task, slice);

		if (!queued)
			return;
		slice = slice_clip(slice, 0, queued->wake_ns);
		task = queued->waker;
	}
}

int chain_charge(struct model *model, struct task *task,
		 const struct episode *episode)
{
	struct walk walk = {
		.model = model,
		.sleeper = task,
		.blurred = elapsed(episode->start_ns, episode->end_ns) >
				   SHARP_NS &&
			   !(model->info.knows & KNOWS_WAKER_STACKS),
		.visits_left = VISIT_LIMIT,
	};
	struct spot *spot = episode->spot;
	struct slice slice = {
		.from_ns = episode->start_ns,
		.to_ns = episode->end_ns,
		.weight = episode->weight,
		.partial = episode->partial || model->partial,
	};

	if (!episode->waker || spot_has(spot, TRAIT_FINAL) ||
	    slice_ns(&slice) <= 0)
		return 0;
	if (link_get(&walk, &spot->chains, spot, spot->key.role))
		charge(&walk, spot->chains, task, episode, slice);
	return walk.error;
}
