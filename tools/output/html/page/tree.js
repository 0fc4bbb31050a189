// SPDX-License-Identifier: GPL-2.0
// The tree that the flame graph draws: the rows that a view keeps, merged by their paths.
/* global data, IDLE, rows, run, spans, taskRows */
/* exported buildTree, isShown, isWakerSide, Sum, viewPath */

const ROOT = { name: "all", role: "root" };
const CODE_ROLES = ["frame", "library", "waker-frame"];

// Gives each row the part of it that lies in the range, as row.part. The figures must be
// those of --from and --until: see filter_clip(). A sample counts at its whole weight, though
// that may be more than its thread has room for: it also stands for the threads with none.
function applyRange(range) {
	for (const row of rows)
		row.part = range ? { time: 0, count: 0, variance: 0 } : row;
	if (!range)
		return;
	for (const span of spans) {
		const share = (Math.min(span.end, range.end) - Math.max(span.start, range.start)) /
			(span.end - span.start);

		if (share <= 0)
			continue;
		const { part } = span.row;
		const unevenness = span.isSum ? span.time * Math.min(share, 1 - share) / 2 : 0;

		part.time += span.time * share;
		part.count += span.count * (span.isSum ? share : 1);
		part.variance += Math.max(span.error * share, unevenness) ** 2;
	}
}

function isWakerSide(hop) {
	return hop.role === "waker" || hop.role === "waker-frame";
}

function isShown(hop, view) {
	if (view.own && !hop.own && CODE_ROLES.includes(hop.role))
		return false;
	return isWakerSide(hop) ? view.wakers : hop.role !== "kernel" || view.kernel;
}

function isWanted(hop, next, view) {
	if (view.compact && hop.unnamed && next?.role === hop.role)
		return false;
	return isShown(hop, view) && !(hop.role === "kernel" && view.invert);
}

// Inverted, a path starts at the call, which says more than the kernel's leaf.
function viewPath(row, view) {
	const wanted = (hop, i) => isWanted(hop, row.path[i + 1], view);
	const path = row.path.every(wanted) ? row.path : row.path.filter(wanted);

	if (!view.invert)
		return path;
	const pick = (...roles) => path.filter(hop => roles.includes(hop.role));

	return pick("call", "object").concat(pick("group", "frame", "library").reverse(),
		path.filter(isWakerSide));
}

// The time of some rows, and in a comparison their time before. The variance is of both.
class Sum {
	time = 0;
	before = 0;
	variance = 0;

	// Give row.part for the part in the selection, and the row itself for all of it.
	include(row, part) {
		this[row.before ? "before" : "time"] += part.time;
		this.variance += part.variance;
	}

	get weight() {
		return this.time + this.before;
	}

	// As change_is_noise() has it.
	get isNoise() {
		return this.variance > 0 &&
			Math.abs(this.time - this.before) <= data.standardErrors * Math.sqrt(this.variance);
	}
}

// A node's children are found when they are first drawn.
class TreeNode extends Sum {
	constructor(hop, parent) {
		super();
		this.hop = hop;
		this.parent = parent;
		this.depth = parent ? parent.depth + 1 : 0;
		this.rows = [];
	}

	add(row) {
		this.rows.push(row);
		this.include(row, row.part);
	}

	get children() {
		return this.found ??= this.findChildren();
	}

	findChildren() {
		const byHop = new Map();

		for (const row of this.rows) {
			const hop = row.viewPath[this.depth];

			if (!hop)
				continue;
			let child = byHop.get(hop);

			if (!child)
				byHop.set(hop, child = new TreeNode(hop, this));
			child.add(row);
		}
		return [...byHop.values()].sort((a, b) => b.weight - a.weight);
	}

	// The key that has most of the time, and its share.
	leading(key) {
		const times = [];

		for (const row of this.rows)
			times[row[key]] = (times[row[key]] ?? 0) + row.part.time;
		const most = times.reduce((a, b) => Math.max(a, b), 0);

		return { value: times.indexOf(most), share: most / this.weight };
	}

	get path() {
		return this.parent ? [...this.parent.path, this.hop] : [];
	}

	// The node at the end of those hops, or the nearest above it. The path may be from a view
	// that hid some of this tree's frames, so where it has no exact match it may skip frames.
	follow(path) {
		if (!path.length)
			return this;
		let next = this.children.find(child => child.hop === path[0]);

		if (next)
			return next.follow(path.slice(1));
		next = this.children.find(child => child.rows.some(row => row.viewPath.includes(path[0], child.depth)));
		return next?.follow(path) ?? this;
	}

	// As follow(), for a path that may have frames which the view hides.
	find(path, view) {
		return this.follow(path.filter((hop, i) => isWanted(hop, path[i + 1], view)));
	}
}

function mergeRows(kept, view, hop) {
	const root = new TreeNode(hop, null);

	for (const row of kept) {
		row.viewPath = viewPath(row, view);
		root.add(row);
	}
	return root;
}

// Suspended tasks are summed over the whole run, and belong to no thread.
function rowsInView(view) {
	const narrowed = view.finding?.rows.size ? view.finding.rows : null;

	applyRange(run.ofTasks ? null : view.range);
	return (view.tasks ? taskRows : rows).filter(row => row.part.time &&
		(narrowed ? narrowed.has(row) : row.verdict !== IDLE || view.idle) &&
		(view.tasks || !view.threads.size || view.threads.has(row.thread)));
}

// view.within is a zoom that was made before the graph was turned over. The tree keeps to its rows.
function buildTree(view) {
	const turned = { ...view, invert: !view.invert }, kept = rowsInView(view);
	const zoomed = view.within.length && mergeRows(kept, turned, ROOT).find(view.within, turned);

	if (!zoomed?.parent)
		return mergeRows(kept, view, ROOT);
	return Object.assign(mergeRows(zoomed.rows, view, { ...ROOT, name: `within ${zoomed.hop.name}` }),
		{ within: zoomed.path });
}
