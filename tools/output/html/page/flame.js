// SPDX-License-Identifier: GPL-2.0
// The flame graph, with its root at the top. Only frames that are wide enough to
// see become elements, so the cost of drawing does not follow the profile's size.
/* global baseline, byId, data, element, familyColour, formatAbout, formatError,
   formatShare, formatTime, hasForeignCode, hideTip, hops, isShown, plural, run, showTip, Sum */
/* exported describeChange, Flame, formatChange, GREW, isSteady, NEUTRAL, SHRANK */

const ROW_HEIGHT = 22;
const NARROWEST_FRAME = 3;
const NARROWEST_LABEL = 28;
const CHARACTER_WIDTH = 7.3;
// In characters: the room that a frame's time takes beside its name.
const TIME_ROOM = 12;
const CHAINED_ROLES = ["frame", "kernel", "waker-frame"];
// Below this share for its leading kind of wait, a frame is grey.
const CLEAR_LEAD = 0.6;
// A change of no more than this share has no colour.
const STEADY_SHARE = 0.05;
const GREW = familyColour(1), SHRANK = familyColour(3), NEUTRAL = familyColour(0);

function formatChange(node) {
	return formatAbout(node) + (node.time < node.before ? "−" : "+") +
		formatTime(Math.abs(node.time - node.before)) + formatError(node);
}

function describeChange(node) {
	const ratio = node.isNoise ? "within the error" : !node.before ? "new" : !node.time ? "gone" :
		formatShare(Math.abs(node.time - node.before), node.before);

	return [`${formatChange(node)} (${ratio})`,
		`${formatTime(node.before)} before, ${formatTime(node.time)} after`];
}

function describeTime(node, root) {
	const states = new Set(), threads = new Set();
	let count = 0, asleep = 0, longest = 0;

	for (const row of node.rows) {
		count += row.part.count;
		asleep += row.count && row.part.time;
		longest = Math.max(longest, row.part === row ? row.longest : 0);
		states.add(data.states[row.state]);
		threads.add(row.thread);
	}
	const wait = node.leading("wait");
	const about = formatAbout(node);

	return [
		`${about}${formatTime(node.time)}${formatError(node)}, ${formatShare(node.time, root.time)} of all`,
		count && `${about}${plural(Math.round(count), "sleep")}, mean ${formatTime(asleep / count)}` +
			(longest ? `, longest ${formatTime(longest)}` : ""),
		(wait.share > 0.995 ? "" : `${formatShare(wait.share, 1)} `) +
			`${data.waits[wait.value].name}, state ${[...states].join(" ")}, ` +
			plural(threads.size, "thread"),
	].filter(Boolean);
}

// Two runs never take quite the same time.
function isSteady(sum) {
	return sum.isNoise || Math.abs(sum.time - sum.before) <= STEADY_SHARE * Math.max(sum.time, sum.before);
}

function changeColour(node) {
	const change = isSteady(node) ? 0 : (node.time - node.before) / Math.max(node.time, node.before, 1);
	// The square root makes a change of a tenth easy to see.
	const strength = Math.round(100 * Math.sqrt(Math.abs(change)));

	return `color-mix(in srgb, ${change > 0 ? GREW : SHRANK} ${strength}%, var(--rule))`;
}

function waitColour(node) {
	const family = node.leading("family");

	return family.share >= CLEAR_LEAD ? familyColour(family.value) : NEUTRAL;
}

// Of hops or threads. A finding writes a function as "look_up()", and its frame has no brackets.
// Text that no name holds is a regular expression, if it looks like one.
function findNamed(named, text) {
	const lower = text.toLowerCase();
	const bare = /\(\)( \(.*\))?$/.test(lower) && lower.trim().replace(/\(\)( \(.*\))?$/, "$1");
	const literal = named.filter(each => {
		const name = each.name.toLowerCase();

		return name.includes(lower) || (bare && [bare, bare.split(" (")[0]].includes(name)) ||
			(bare && name.startsWith(`${bare} (`));
	});

	if (literal.length || !/^\^|\$$|\w\|\w|\.[*+]|\\/.test(text))
		return new Set(literal);
	try {
		const pattern = new RegExp(text, "i");

		return new Set(named.filter(each => pattern.test(each.name)));
	} catch {
		return new Set();
	}
}

class Flame {
	// It changes view.zoom, and then calls changed().
	constructor(box, view, changed) {
		this.box = box;
		this.view = view;
		this.changed = changed;
		this.found = null;
		box.addEventListener("click", ({ target }) => target.node && this.zoomTo(target.node));
		box.addEventListener("mousemove", event => this.hover(event));
		box.addEventListener("mouseleave", hideTip);
	}

	show(root) {
		const processes = run.threads.filter(thread => thread.process);

		this.root = root;
		this.zoom = root.find(this.view.zoom, this.view);
		this.current = root.find(this.current?.path ?? this.view.zoom, this.view);
		this.found = this.view.search ? findNamed([...hops, ...processes], this.view.search) : null;
		this.foundThreads = new Set(processes.filter(thread => this.found?.has(thread)));
		this.draw();
	}

	zoomTo(node) {
		this.current = node;
		this.view.zoom = node.path;
		hideTip();
		this.changed();
	}

	get isZoomed() {
		return this.zoom !== this.root || !!this.root.within;
	}

	zoomOut() {
		this.view.within = [];
		this.zoomTo(this.root);
	}

	// The same time stays in sight: the zoom now narrows the graph, and what narrowed it is the zoom.
	invert() {
		this.current = null;
		this.changed({ invert: !this.view.invert, zoom: this.root.within ?? [], within: this.zoom.path });
	}

	// The stack that the status line describes.
	get stack() {
		return this.current === this.root ? this.root.within ?? [] : this.current.path;
	}

	describe(node) {
		return baseline ? describeChange(node) : describeTime(node, this.root);
	}

	hover(event) {
		const node = event.target.node;

		if (node)
			showTip(event, node.hop.name, this.describe(node));
		else
			hideTip();
	}

	// By an arrow key, among the frames that are drawn.
	move(key) {
		const from = this.frames.get(this.current);
		const level = [...this.box.children].filter(frame => frame.level === from.level);
		const next = {
			ArrowUp: this.frames.get(from.first.parent),
			ArrowDown: this.frames.get(from.node.children[0]),
			ArrowLeft: level[level.indexOf(from) - 1],
			ArrowRight: level[level.indexOf(from) + 1],
		}[key];

		if (!next)
			return;
		this.select(next.node);
		next.scrollIntoView({ block: "nearest" });
	}

	select(node) {
		this.frames.get(this.current)?.classList.remove("current");
		this.current = this.frames.has(node) ? node : this.zoom;
		this.frames.get(this.current).classList.add("current");
		byId("status").textContent = this.root.weight ?
			`${this.current.hop.name}: ${this.describe(this.current).join("; ")}` :
			"No time to show here." + (this.view.range && run.threshold ?
				` Sleeps under ${formatTime(run.threshold)} were sampled, and may be there with no sample.` : "");
	}

	place(className, level, left, width, hue) {
		const block = element("div", "", className, hue);

		block.style.top = `${level * ROW_HEIGHT}px`;
		block.style.left = `${left}px`;
		block.style.width = `${Math.max(width - 1, 1)}px`;
		this.deepest = Math.max(this.deepest, level);
		this.batch.append(block);
		return block;
	}

	// Compact, a frame takes in those below it that have all its time.
	chainFrom(first, width) {
		const chain = [first];
		let room = width / CHARACTER_WIDTH - TIME_ROOM - first.hop.name.length;

		while (this.view.compact && CHAINED_ROLES.includes(first.hop.role)) {
			const [child] = chain.at(-1).children;

			room -= (child?.hop.name.length ?? 0) + " → ".length;
			if (room < 0 || child?.rows.length !== first.rows.length ||
			    child.hop.role !== first.hop.role ||
			    (first.hop.role === "frame" && hasForeignCode && child.hop.own !== first.hop.own))
				break;
			chain.push(child);
		}
		return chain;
	}

	// Until its exec a child has its parent's name, which gives that group a sliver of its time.
	isOfFoundThreads(node) {
		return node.rows.reduce((sum, row) => sum + (this.foundThreads.has(row.thread) && row.part.time), 0) >
			node.weight / 1000;
	}

	placeChain(chain, level, left, width) {
		const node = chain.at(-1);
		const text = chain.map(link => link.hop.name).join(this.view.invert ? " ← " : " → ");
		const frame = this.place(node.hop.role, level, left, width,
			baseline ? changeColour(node) : waitColour(node));

		Object.assign(frame, { node, level, first: chain[0] });
		if (width >= NARROWEST_LABEL)
			frame.textContent = text;
		const room = width / CHARACTER_WIDTH - text.length - (baseline ? formatError(node).length : 0);

		if (baseline && room >= 3 * TIME_ROOM)
			frame.dataset.time =
				`${formatTime(node.before)} → ${formatTime(node.time)}  ${formatChange(node)}`;
		else if (room >= TIME_ROOM)
			frame.dataset.time = baseline ? formatChange(node) : formatAbout(node) + formatTime(node.time);
		frame.classList.toggle("change", !!baseline);
		if (hasForeignCode && node.hop.role === "frame")
			frame.classList.add(node.hop.own ? "own" : "foreign");
		frame.classList.toggle("match", chain.some(link => this.found?.has(link.hop)) ||
			(node.hop.role === "group" && this.isOfFoundThreads(node)));
		for (const link of chain)
			this.frames.set(link, frame);
		return frame;
	}

	// Gives the level below them.
	placeAbove(node, width) {
		const line = [];
		let level = 0;

		for (let above = node.parent; above; above = above.parent)
			line.unshift(above);
		while (line.length) {
			const chain = line.splice(0, this.chainFrom(line[0], width).length);

			this.placeChain(chain, level++, 0, width).classList.add("above");
		}
		return level;
	}

	placeSubtree(node, level, left, scale) {
		const chain = this.chainFrom(node, node.weight * scale);
		let rest = 0;

		this.placeChain(chain, level, left, node.weight * scale);
		// A deep sliver would make the graph tall, and show nothing.
		if (node.weight * scale < 2 * NARROWEST_FRAME)
			return;
		for (const child of chain.at(-1).children) {
			const width = child.weight * scale;

			if (width < NARROWEST_FRAME) {
				rest += width;
				continue;
			}
			this.placeSubtree(child, level + 1, left, scale);
			left += width;
		}
		if (rest >= NARROWEST_FRAME)
			this.place("rest", level + 1, left, rest);
	}

	// By whole stacks, so that neither inverting nor compacting changes it.
	sumMatches(node) {
		const sum = new Sum();

		for (const row of node.rows)
			if (this.foundThreads.has(row.thread) ||
			    row.path.some(hop => this.found.has(hop) && isShown(hop, this.view)))
				sum.include(row, row.part);
		return sum;
	}

	describeMatches() {
		const all = this.sumMatches(this.root);
		const format = sum => formatAbout(sum) + formatTime(sum.time) + formatError(sum);

		if (!all.weight)
			return this.found.size ? "No match in this view" : "No match";
		if (baseline)
			return `${formatTime(all.before)} match before, ${formatTime(all.time)} after` +
				(all.variance ? `: ${formatChange(all)}` : "");
		return `${format(all)} match, ${formatShare(all.time, this.root.time)}` +
			(this.zoom === this.root ? "" : `; ${format(this.sumMatches(this.zoom))} in the zoom`);
	}

	draw() {
		const width = this.box.clientWidth;

		this.frames = new Map();
		this.batch = document.createDocumentFragment();
		this.deepest = 0;
		this.placeSubtree(this.zoom, this.placeAbove(this.zoom, width), 0,
			width / (this.zoom.weight || 1));

		this.box.replaceChildren(this.batch);
		this.box.style.height = `${(this.deepest + 1) * ROW_HEIGHT}px`;
		this.box.classList.toggle("searching", !!this.found);
		byId("matches").textContent = [this.found && this.describeMatches(), this.foundThreads.size &&
			`${this.foundThreads.size} in the timeline`].filter(Boolean).join("; ");
		byId("reset").hidden = !this.isZoomed;
		this.select(this.current);
	}
}
