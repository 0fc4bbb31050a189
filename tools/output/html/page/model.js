// SPDX-License-Identifier: GPL-2.0
// The profile as html.c writes it, and the helpers that every part of the page uses. Times
// are nanoseconds. A name from the profile enters the document only as textContent.
/* exported baseline, byId, copyText, data, element, familyColour, figure, formatAbout,
   formatError, formatInstant, formatShare, formatTime, HARMFUL, hasForeignCode, hideTip, hops,
   IDLE, nameSite, plural, reveal, roundSteps, rows, run, showTip, siteOf, spans, taskRows,
   UNKNOWN */
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const [run, baseline] = data.sides;

// enum hop_role and enum verdict
const ROLES = ["root", "section", "group", "frame", "library", "call", "object",
	"kernel", "waker", "waker-frame"];
const HARMFUL = 0, UNKNOWN = 1, IDLE = 2;
const ROW_FIGURES = 10, SPAN_FIELDS = 9;
// enum sleep_flag
const BEGAN_EARLIER = 1, UNFINISHED = 2, CONTINUED = 4, AGGREGATE = 8, HAS_RUNQUEUE = 64;

const FRAMES_NAMED = 4;

const hops = readHops();
const rows = data.sides.flatMap(side => readRows(side, side.rows));
const taskRows = data.sides.flatMap(side => readRows(side, side.taskRows));
const spans = readSpans();
// The graph has both the program's own functions and others, such as a runtime's.
const hasForeignCode = hops.some(hop => hop.own) && hops.some(hop => hop.role === "frame" && !hop.own);

for (const thread of run.threads)
	thread.name = thread.process ?? thread.name;
if (baseline)
	[rows, taskRows].forEach(matchRuns);

// Two runs name the same hop under two numbers: they become one object.
function readHops() {
	const known = ROLES.map(() => new Map());
	const prefixes = { object: "on ", waker: "woken by " };

	return data.hops.map(([name, number, unnamed, own], index) => {
		const role = ROLES[number];

		if (!known[number].has(name))
			known[number].set(name, { name: (prefixes[role] ?? "") + name, role, unnamed, own, index });
		return known[number].get(name);
	});
}

// After its figures, a row has how many hops it shares with the last, and the rest.
function readRows(side, written) {
	let path = [];

	return written.map(fields => {
		path = path.slice(0, fields[ROW_FIGURES]);
		for (let i = ROW_FIGURES + 1; i < fields.length; i++)
			path.push(hops[fields[i]]);
		const row = {
			id: fields[0],
			thread: side.threads[fields[1]],
			wait: fields[2],
			family: data.waits[fields[2]].family,
			verdict: fields[3],
			state: fields[4],
			time: fields[5],
			count: fields[6] / data.countOne,
			variance: fields[7] ** 2,
			longest: fields[8],
			site: fields[9],
			before: side === baseline,
			path,
			// Of the current view.
			viewPath: path,
			part: null,
		};

		row.part = row;
		return row;
	});
}

// A span is one sleep, or a sum of some. html.c writes what is unlikely about it.
function readSpans() {
	const rowsById = new Map(), fields = run.spans, all = [];
	let start = 0;

	for (const row of rows)
		if (!row.before)
			rowsById.set(row.id, row);
	for (const thread of run.threads)
		thread.spans = [];
	for (let i = 0; i < fields.length; i += SPAN_FIELDS) {
		const row = rowsById.get(fields[i]), length = fields[i + 2], flags = fields[i + 5];

		start += fields[i + 1];
		if (!row)
			continue;
		const span = {
			row, start,
			index: all.length,
			end: start + Math.max(length, 1),
			time: length + fields[i + 3],
			count: row.count && 1 + fields[i + 4] / data.countOne,
			error: fields[i + 8],
			isSum: !!(flags & AGGREGATE),
			isPart: !!(flags & (BEGAN_EARLIER | UNFINISHED | CONTINUED)),
			waker: run.wakers[fields[i + 6]],
			runqueue: flags & HAS_RUNQUEUE ? fields[i + 7] : null,
		};

		all.push(span);
		row.thread.spans.push(span);
	}
	return all;
}

// What tells one wait from another between runs: the path down to the call.
function siteOf(row) {
	return row.path.filter(hop => ["group", "frame", "library", "call"].includes(hop.role));
}

// The last few of the program's own functions, if a site has any, and the call that waited.
function nameSite([, ...path]) {
	const own = path.filter(hop => hop.own), last = path.lastIndexOf(own.at(-1));
	const calls = path.filter(hop => hop.role !== "frame");
	const named = own.length && hasForeignCode ?
		[...own.slice(1 - FRAMES_NAMED), ...path[last + 1]?.role === "frame" ? [{ name: "…" }] : [], ...calls] :
		path.slice(-FRAMES_NAMED);

	return named.map(hop => hop.name).join(" → ");
}

// A verdict, an address or a port may differ between two runs of the same wait.
function matchRuns(both) {
	const sites = new Map();

	for (const row of both) {
		const key = siteOf(row).map(hop => hop.index).join();

		if (!sites.has(key))
			sites.set(key, []);
		sites.get(key).push(row);
	}
	for (const alike of sites.values()) {
		const verdict = alike.reduce((worst, row) => Math.min(worst, row.verdict), IDLE);
		const objects = [new Set(), new Set()];

		for (const row of alike)
			objects[+row.before].add(row.path.find(hop => hop.role === "object"));
		for (const row of alike) {
			const theirs = objects[+!row.before];

			row.verdict = verdict;
			row.path = row.path.filter(hop => hop.role !== "object" || !theirs.size ||
				(theirs.has(hop) && theirs.has(undefined) === objects[+row.before].has(undefined)));
		}
	}
}

function formatTime(ns) {
	const units = ["ns", "µs", "ms", "s"];
	let unit = 0;

	for (; ns >= 999.5 && unit < units.length - 1; unit++)
		ns /= 1000;
	return `${ns.toFixed(!unit || ns >= 99.95 ? 0 : ns >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

// "~" before the figure of an estimate, and after it " ± 5 ms".
function formatAbout(sum) {
	return sum.variance ? "~" : "";
}

function formatError(sum) {
	return sum.variance ? ` ± ${formatTime(Math.sqrt(sum.variance))}` : "";
}

// A moment of the window, to as many digits as tell moments that far apart.
function formatInstant(ns, resolution) {
	const [power, unit] = run.window >= 1e9 ? [9, "s"] : [6, "ms"];
	const digits = power - Math.floor(Math.log10(Math.max(resolution, 1)));

	return `${(ns / 10 ** power).toFixed(Math.max(digits, 0))} ${unit}`;
}

// The multiples of 1, 2 or 5 times a power of ten that lie about `rough` apart, and that step.
function roundSteps(start, end, rough) {
	const power = 10 ** Math.floor(Math.log10(rough));
	const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
	const times = [];

	for (let time = Math.ceil(start / step) * step; time < end - rough / 2; time += step)
		times.push(time);
	return { times, step };
}

function formatShare(part, whole) {
	const percent = whole ? 100 * part / whole : 0;

	if (part && percent < 0.05)
		return "<0.1%";
	return `${percent.toFixed(part && percent < 99.95 ? 1 : 0)}%`;
}

function plural(count, noun) {
	return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function familyColour(family) {
	return `var(--family-${family})`;
}

function byId(id) {
	return document.getElementById(id);
}

function element(tag, text = "", className = "", hue = "") {
	const made = document.createElement(tag);

	made.textContent = text;
	made.className = className;
	if (hue)
		made.style.setProperty("--hue", hue);
	return made;
}

function figure(value, caption, hue) {
	const part = element("div");

	part.append(element("b", value), element("span", caption, hue && "swatch", hue));
	return part;
}

// The result of a click may lie outside the window, above all on a phone.
function reveal(id) {
	byId(id).scrollIntoView({ block: "nearest" });
}

// navigator.clipboard does not exist on a page that is served by plain HTTP.
function copyText(text) {
	const fill = event => {
		event.clipboardData.setData("text/plain", text);
		event.preventDefault();
	};

	document.addEventListener("copy", fill);
	const copied = document.execCommand("copy");

	document.removeEventListener("copy", fill);
	return copied;
}

function showTip(event, title, lines) {
	const tip = byId("tip"), gap = 14;

	tip.replaceChildren(element("b", title), ...lines.map(line => element("p", line)));
	tip.hidden = false;
	tip.style.left = "0";
	const below = event.clientY + gap + tip.offsetHeight < innerHeight;

	tip.style.left = `${Math.min(event.clientX + gap, innerWidth - tip.offsetWidth - gap)}px`;
	tip.style.top = `${event.clientY + (below ? gap : -gap - tip.offsetHeight)}px`;
}

function hideTip() {
	byId("tip").hidden = true;
}
