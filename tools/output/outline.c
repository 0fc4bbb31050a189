// SPDX-License-Identifier: GPL-2.0
#include "output/outline.h"

#include <string.h>

#include "model/tasks.h"
#include "output/boilerplate.h"
#include "profile/pool_names.h"

static const char *const section_names[] = {
	[VERDICT_HARMFUL] = "Waits that hold work up",
	[VERDICT_UNKNOWN] = "Waits that may be idle or not",
	[VERDICT_IDLE] = "Idle",
};

static const char *const task_section_names[] = {
	[VERDICT_HARMFUL] = "Suspended tasks that hold work up",
	[VERDICT_UNKNOWN] = "Suspended tasks that may be idle or not",
	[VERDICT_IDLE] = "Idle tasks",
};

static const char wall_section_name[] = "Running or waiting";

static int add_hop(struct outline *outline, enum hop_role role,
		   const char *name)
{
	return calltree_add_hop(&outline->tree,
				(struct hop){ .name = name, .role = role });
}

/* For a name that is not interned. */
static int add_text(struct outline *outline, enum hop_role role,
		    const char *text)
{
	return add_hop(outline, role, pool_string(outline->names, text));
}

/*
 * Short of --full, frames with no name are left out but for the innermost. They
 * would split the tree into branches that a reader cannot tell apart.
 */
static int add_frames(struct outline *outline, enum hop_role role,
		      const struct stack *stack, uint32_t first, uint32_t end)
{
	struct hop hop = { .role = role };

	for (uint32_t i = first; i < end; i++) {
		const struct frame *frame = stack->frames[i];

		hop.unnamed = frame->flags & FRAME_UNNAMED;
		if (hop.unnamed && !outline->full && i + 1 < end) {
			hop.after_gap = true;
			continue;
		}
		hop.frame = frame;
		hop.name = frame->name;
		if (frame->line)
			hop.name = pool_string(outline->names,
					       label_frame(frame).text);
		if (calltree_add_hop(&outline->tree, hop))
			return -ENOMEM;
		hop.after_gap = false;
	}
	return 0;
}

/* Whether the library's function is no more than the system call. */
static bool is_wrapper(const char *function, const struct entry *entry)
{
	const struct stack *stack = entry->key.stack;
	const char *syscall = entry->wait.syscall;

	if (!function || entry->key.kind != SLEEP_BLOCKED)
		return false;
	if (*syscall)
		return strstr(syscall, function) || strstr(function, syscall);
	/* With no kernel frames, it is all that is known of the call. */
	return !(stack->frames[stack->count - 1]->flags & FRAME_KERNEL);
}

static struct label call_name(const struct entry *entry, const char *function)
{
	if (entry->key.kind == SLEEP_TASK)
		return label_printf("%s", task_reason(entry->stack)->name);
	if (entry->key.kind != SLEEP_BLOCKED)
		return label_printf("%s", sleep_kind_frame(entry->key.kind));
	if (is_wrapper(function, entry))
		return label_printf("%s()", function);
	if (*entry->wait.syscall)
		return label_printf("%s()", entry->wait.syscall);
	if (entry->wait.kind == WAIT_OTHER)
		return label_printf("[blocked]");
	return label_printf("[%s]", label_wait_kind(entry->wait.kind).text);
}

struct label label_call(const struct entry *entry)
{
	return call_name(entry, stack_essence(entry->stack).library_call);
}

static int add_waker(struct outline *outline, const struct entry *entry)
{
	struct label name = label_waker(entry);
	struct essence part;
	int error;

	if (!*name.text)
		return 0;
	error = add_text(outline, HOP_WAKER, name.text);
	if (error || !entry->waker_stack)
		return error;

	part = stack_essence(entry->waker_stack);
	if (part.program == part.program_end)
		return add_frames(outline, HOP_WAKER_FRAME, entry->waker_stack,
				  part.kernel, part.kernel_end);
	error = add_frames(outline, HOP_WAKER_FRAME, entry->waker_stack,
			   part.program, part.program_end);
	if (error || !part.library_call || !outline->full)
		return error;
	return add_text(outline, HOP_WAKER_FRAME, part.library_call);
}

static bool is_only_marker(const struct stack *stack)
{
	return stack->count == 1 && stack->frames[0]->flags & FRAME_MARKER;
}

/* Such as "[heap] 0x557163ba7c68". */
static bool is_bare_address(const struct object *object)
{
	return *object->text == '[' && strstr(object->text, "] 0x");
}

static int add_call(struct outline *outline, const struct entry *entry,
		    const char *function)
{
	struct label name = call_name(entry, function);
	const struct object *object = entry->key.object;

	if (is_only_marker(entry->key.stack) &&
	    !sleep_kind_frame(entry->key.kind))
		return 0;
	if (function && !is_wrapper(function, entry) &&
	    add_text(outline, HOP_LIBRARY, function))
		return -ENOMEM;
	if (add_text(outline, HOP_CALL, name.text))
		return -ENOMEM;
	if (!object || object->type == OBJECT_NO_DESCRIPTOR ||
	    (outline->terse && is_bare_address(object)))
		return 0;
	return add_hop(outline, HOP_OBJECT, object->text);
}

static int add_evidence(struct outline *outline, const struct entry *entry)
{
	if (sleep_kind_frame(entry->key.kind))
		return 0;
	return add_text(outline, HOP_EVIDENCE,
			evidence_class(entry->evidence)->text);
}

/* With --wall, a function's running and its waiting must stay side by side. */
static const char *section_of(const struct report *report,
			      const struct entry *entry)
{
	if (entry->key.kind == SLEEP_TASK)
		return task_section_names[entry->verdict];
	if (entry->verdict != VERDICT_IDLE &&
	    report->profile->config.filter.selection.on_cpu)
		return wall_section_name;
	return section_names[entry->verdict];
}

static int add_entry(struct outline *outline, const struct report *report,
		     const struct pool_names *pools, const struct entry *entry)
{
	const struct stack *stack = entry->stack;
	struct label group = label_pool_group(pools, report, entry);
	struct essence part = stack_essence(stack);

	if (entry->key.kind == SLEEP_TASK) {
		part = task_essence(
			stack, outline->full ? NULL : entry->wait.function);
		label_append(&group, " (%s)", task_noun(stack));
	}
	/* A kernel thread's program is the kernel. */
	if (stack->frames[0]->flags & FRAME_KERNEL && !*entry->wait.syscall) {
		part.program = part.kernel;
		part.program_end = part.kernel = part.kernel_end;
	}
	/* On one screen, who ended a wait says more than the kernel's path. */
	if (*label_waker(entry).text && !outline->full)
		part.kernel = part.kernel_end;
	/* The system call says nearly all about an interruptible sleep. */
	if (outline->terse && *entry->wait.syscall &&
	    entry->key.state == STATE_S)
		part.kernel = part.kernel_end;
	if (calltree_begin_path(&outline->tree, entry) ||
	    add_hop(outline, HOP_SECTION, section_of(report, entry)) ||
	    add_text(outline, HOP_GROUP, group.text) ||
	    add_frames(outline, HOP_FRAME, stack, part.program,
		       part.program_end) ||
	    add_call(outline, entry, part.library_call) ||
	    (report->style.why && add_evidence(outline, entry)) ||
	    add_frames(outline, HOP_KERNEL, stack, part.kernel,
		       part.kernel_end))
		return -ENOMEM;
	return add_waker(outline, entry);
}

int outline_build(struct outline *outline, const struct report *report)
{
	__cleanup(pool_names_deinit) struct pool_names pools = {};
	struct node *root = &outline->tree.root;

	outline->full = report->style.full;
	outline->names = pool_create();
	if (!outline->names || pool_names_add(&pools, report->profile))
		return -ENOMEM;
	array_for_each(entry, &report->profile->entries)
		if ((*entry)->stats.time_ns &&
		    add_entry(outline, report, &pools, *entry))
			return -ENOMEM;
	if (calltree_expand(&outline->tree, root))
		return -ENOMEM;

	array_for_each(section, &root->children) {
		bool wall = section->hop.name == wall_section_name;

		outline->sections[wall ? VERDICT_HARMFUL :
					 section->paths->entry->verdict] =
			section;
	}
	return 0;
}

void outline_deinit(struct outline *outline)
{
	calltree_deinit(&outline->tree);
	pool_destroyp(&outline->names);
	*outline = (struct outline){};
}

bool outline_folds_idle(const struct outline *outline,
			const struct report *report)
{
	const struct node *idle = outline->sections[VERDICT_IDLE];

	if (!idle || report->style.idle || report->style.why ||
	    report->style.full)
		return false;
	if (report->profile->is_of_tasks && !report->style.tasks)
		return true;
	/* If nothing else took 1% of the run, the idle time is the story. */
	return outline->tree.root.time_ns - idle->time_ns >
	       MIN(report->profile->window_ns, idle->time_ns) / 100;
}
