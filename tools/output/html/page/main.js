// SPDX-License-Identifier: GPL-2.0
// The words on the page, and what its buttons and keys do.
/* global Address, baseline, buildTree, byId, copyText, data, drawBreakdown, drawFindings,
   drawWaterfall, element, familyColour, figure, findingHasPart, Flame,
   formatInstant, formatShare, formatTime, hasForeignCode, hops, IDLE, isWakerSide, Latency,
   listeners, NEUTRAL, plural, requestsIn, reveal, rows, run, sleepOf, slowThreshold, spans,
   stalls, taskRows, Timeline, writeComparison, writeFindings, writeSleep, writeStalls */

const view = {
	invert: false,
	compact: true,
	// Two runs seldom take the same path through it.
	kernel: !baseline,
	wakers: true,
	idle: !run.foldsIdle,
	// Only the program's own functions are shown.
	own: false,
	// The graph is of the suspended tasks, and not of the threads.
	tasks: false,
	finding: null,
	// The chosen requests are this listener's that took at least so long, and ended in the range.
	listener: listeners[0] ?? null,
	least: 0,
	// The request that is drawn as a waterfall, and the place of the row that is opened in it.
	request: null,
	step: null,
	range: null,
	threads: new Set(),
	// The stretch that the timeline shows, and the span that is opened below it.
	sight: null,
	sleep: null,
	// The hops down to the frame that fills the graph.
	zoom: [],
	// The same, for the graph as it was before it was inverted.
	within: [],
	search: "",
	dark: matchMedia("(prefers-color-scheme: dark)").matches,
};
const ZOOM_STEP = 2;
// On each side of a stall, as a share of its length.
const STALL_MARGIN = 0.25;
const TOAST_MS = 2000;
const TOGGLE_KEYS = { i: "invert", c: "compact", k: "kernel", w: "wakers", d: "idle", o: "own", g: "tasks" };
const TIME_COLOURS = {
	"blocked": "var(--accent)",
	"on CPU": familyColour(6),
	"preempted": familyColour(7),
	"unaccounted": NEUTRAL,
};

const address = new Address(view);
const flame = new Flame(byId("flame"), view, change);
const timeline = !baseline && (spans.length || stalls.length) && run.window ?
	new Timeline(view, change, showStall) : null;
const latency = listeners.length ? new Latency(view, change, showRequest) : null;

function writeThreadTimes() {
	const whole = Object.values(run.threadTimes).reduce((sum, time) => sum + time, 0);
	const parts = element("div", "", "parts"), meter = element("div", "", "meter");

	for (const [name, time] of Object.entries(run.threadTimes)) {
		if (name === "unaccounted" && time <= whole / 1000)
			continue;
		const hue = TIME_COLOURS[name], stretch = element("i", "", "", hue);

		parts.append(time === null ? figure("unknown", name, hue) :
			figure(formatTime(time), `${name} ${formatShare(time, whole)}`, hue));
		stretch.style.flex = `${time / whole} 0 0`;
		meter.append(stretch);
	}
	byId("thread-times").append(parts, meter);
}

function writeRun() {
	const began = run.began && new Date(run.began).toISOString().slice(0, 16).replace("T", " ");
	const families = new Set(rows.map(row => row.family));

	byId("scope").textContent = [run.scope, run.kernel && `Linux ${run.kernel}`,
		began && `${began} UTC`].filter(Boolean).join(" · ");
	writeThreadTimes();
	writeFindings(showFinding);
	data.families.forEach((name, family) => families.has(family) &&
		byId("legend").append(element("li", name, "swatch", familyColour(family))));
	if (spans.some(span => span.time > span.end - span.start))
		byId("legend").append(element("li", "sampled: a gap may hold short sleeps"));
	byId("details").textContent = run.details.trimEnd();
	byId("details-panel").hidden = !run.details;
	byId("task-tree").textContent = run.tasks.trimEnd();
	byId("tasks-panel").hidden = !run.tasks;
}

function writePage() {
	const warning = data.sides.flatMap(side => [side.empty, side.losses]).filter(Boolean).join(" ");

	document.title = `${run.title} · sleepprof`;
	byId("title").textContent = byId("title").title = run.title;
	byId("warning").textContent = warning;
	byId("warning").hidden = !warning;
	byId("small-print").append(...[run.smallPrint, ...run.remarks].map(text => element("p", text)));
	byId("timeline-panel").hidden = byId("timeline-keys").hidden = !timeline;
	byId("requests-panel").hidden = byId("request-keys").hidden = !latency;
	byId("flame-panel").hidden = !rows.length && !taskRows.length && !run.findings.length;
	byId("own").hidden = !hasForeignCode;
	byId("tasks").hidden = !taskRows.length;
	byId("kernel").hidden = !hops.some(hop => hop.role === "kernel");
	byId("wakers").hidden = !hops.some(isWakerSide);
	if (baseline)
		writeComparison(view, showSite);
	else
		writeRun();
}

function describeSelection() {
	const { range, threads } = view;
	const [only] = threads;
	const length = range && range.end - range.start;

	return [
		threads.size > 1 ? plural(threads.size, "thread") : only && `${only.name} ${only.id}`,
		range && `${formatInstant(range.start, length / 100)} to ` +
			`${formatInstant(range.end, length / 100)} (${formatTime(length)})`,
	].filter(Boolean).join(", ");
}

function draw() {
	const selection = describeSelection();
	const idle = (view.tasks ? taskRows : rows).filter(row => row.verdict === IDLE);

	document.documentElement.classList.toggle("dark", view.dark);
	for (const name of Object.values(TOGGLE_KEYS))
		byId(name).setAttribute("aria-pressed", view[name]);
	byId("selection").textContent = selection || "Drag to choose a time. Click a name or a sleep.";
	byId("clear").hidden = !selection;
	byId("fit").disabled = !view.range;
	if (byId("search").value !== view.search)
		byId("search").value = view.search;
	byId("idle").hidden = !idle.length;
	byId("idle").textContent = `Idle ${formatTime(idle.reduce((sum, row) => sum + (!row.before && row.time), 0))}`;
	byId("tasks-note").hidden = !view.tasks;
	drawFindings(view);
	if (latency) {
		latency.draw();
		drawBreakdown(view, showRequest);
		drawWaterfall(view, change, showStep);
	}
	flame.show(buildTree(view));
	timeline?.showFound(flame.foundThreads);
	timeline?.draw();
	writeStalls(view, showStall);
	writeSleep(view.sleep);
}

// A gesture's many changes are one step for Back.
function change(members, gesture) {
	Object.assign(view, members);
	address.save(gesture);
	// Moving along the timeline changes no sum.
	if (gesture === "move")
		timeline.draw();
	else
		draw();
}

// As change(), with a graph that nothing else narrows.
function changeGraph(members) {
	flame.current = null;
	change({ zoom: [], within: [], finding: null, tasks: false, ...members });
}

// The first of the threads is scrolled to.
function showStretch({ start, end }, threads, sleep) {
	timeline?.fit({ start, end }, STALL_MARGIN);
	timeline?.reveal(threads[0]);
	changeGraph({ range: { start, end }, threads: new Set(threads), sleep });
	reveal("timeline-panel");
}

function showStall(stall) {
	showStretch(stall, [...stall.parts.map(part => part.thread), ...stall.causes], sleepOf(stall));
}

function showStep(step, sleep) {
	const start = Math.max(step.start, 0), end = Math.min(step.end, run.window);

	if (start < end)
		showStretch({ start, end }, [step.thread, step.awaited?.thread].filter(Boolean), sleep);
}

function showFinding(finding) {
	if (finding === view.finding)
		return changeGraph({ threads: new Set() });
	const { listener } = finding;
	const request = finding.ofStuck && listener.requests.find(each =>
		each.unfinished && each.steps.some(step => findingHasPart(finding, step.activity.part))) || null;

	timeline?.reveal(finding.threads[0]);
	changeGraph({
		finding, tasks: finding.isOfTasks, threads: new Set(finding.threads), range: null, sleep: null, search: "",
		...listener && { listener, least: finding.ofSlow ? listener.slowFrom : 0, request, step: null },
	});
	if (listener)
		reveal(request ? "waterfall" : "breakdown");
	else
		reveal(finding.rows.size ? "flame-panel" : "finding-bar");
}

function showRequest(request) {
	change({ listener: request.listener, least: request.listener === view.listener ? view.least : 0, request, step: null });
	reveal("waterfall");
}

// To the next quicker of the chosen requests, or the next slower. The first step goes to the slowest.
function stepRequest(step) {
	const chosen = latency ? requestsIn(view.listener, view) : [], place = chosen.indexOf(view.request);
	const next = chosen[place < 0 ? 0 : place + step];

	if (next)
		showRequest(next);
}

function showSite(members) {
	changeGraph(members);
	reveal("flame-panel");
}

// From the chosen time on, or back. The first step goes to the longest.
function stepStall(step) {
	const from = view.range?.start, ahead = stalls.filter(stall => (stall.start - from) * step > 0);
	const [next] = view.range ? ahead.sort((a, b) => (a.start - b.start) * step) : stalls;

	if (next)
		showStall(next);
}

function copyStack(path) {
	const toast = byId("toast");

	if (!path.length)
		toast.textContent = "Choose a frame first";
	else if (copyText(path.map(hop => `${hop.name}\n`).join("")))
		toast.textContent = `Copied ${plural(path.length, "line")}`;
	else
		toast.textContent = "The browser refused to copy";
	toast.hidden = false;
	clearTimeout(toast.timer);
	toast.timer = setTimeout(() => toast.hidden = true, TOAST_MS);
}

// Each press undoes one thing, the most local first.
function goBack() {
	if (view.sleep)
		change({ sleep: null });
	else if (flame.isZoomed)
		flame.zoomOut();
	else if (view.search)
		change({ search: "" });
	else if (view.request)
		change(view.step === null ? { request: null } : { step: null });
	else if (view.finding)
		showFinding(view.finding);
	else if (view.least)
		change({ least: 0 });
	else if (view.range || view.threads.size)
		ACTIONS.clear();
	else
		timeline?.showWhole();
}

// By the id of their button, if they have one.
const ACTIONS = {
	...Object.fromEntries(Object.values(TOGGLE_KEYS).map(name =>
		[name, () => change({ [name]: !view[name] })])),
	"invert": () => flame.invert(),
	"tasks": () => changeGraph({ tasks: !view.tasks }),
	"close-finding": () => showFinding(view.finding),
	"all-requests": () => change({ least: 0, range: null }),
	"slow-requests": () => latency && change({ least: view.least ? 0 : slowThreshold(view.listener) }),
	"close-request": () => change({ request: null, step: null }),
	"theme": () => change({ dark: !view.dark }),
	"reset": () => flame.zoomOut(),
	"clear": () => change({ range: null, threads: new Set() }),
	"copy": () => copyStack(flame.stack),
	"copy-sleep": () => copyStack(view.sleep.row.path),
	"close-sleep": () => change({ sleep: null }),
	"closer": () => timeline?.zoom(1 / ZOOM_STEP),
	"further": () => timeline?.zoom(ZOOM_STEP),
	"whole": () => timeline?.showWhole(),
	"fit": () => timeline && view.range && change(timeline.fit(view.range, 0)),
};
const KEYS = {
	...Object.fromEntries(Object.entries({
		...TOGGLE_KEYS, "t": "theme", "+": "closer", "=": "closer", "-": "further", "0": "whole", "z": "fit",
		"l": "slow-requests",
	}).map(([key, name]) => [key, ACTIONS[name]])),
	"/": () => byId("search").select(),
	"Escape": goBack,
	"n": () => stepStall(1),
	"p": () => stepStall(-1),
	"]": () => stepRequest(1),
	"[": () => stepRequest(-1),
	"s": () => timeline && change({ range: { ...timeline.sight } }),
	"y": target => ACTIONS[view.sleep && target !== flame.box ? "copy-sleep" : "copy"](),
};

function pressKey(event) {
	const { key, target } = event;

	if (event.ctrlKey || event.metaKey || event.altKey)
		return;
	if (target === byId("search")) {
		if (key !== "Escape" && key !== "Enter")
			return;
		if (key === "Escape")
			change({ search: "" });
		flame.box.focus({ preventScroll: true });
	} else if (Object.hasOwn(KEYS, key)) {
		// A switch that the page does not offer has no key either.
		if (!byId(TOGGLE_KEYS[key])?.hidden)
			KEYS[key](target);
	} else if (target === timeline?.box) {
		if (!timeline.pressKey(event))
			return;
	} else if (key.startsWith("Arrow") && !target.matches("pre[tabindex]")) {
		flame.box.focus({ preventScroll: true });
		flame.move(key);
	} else if (key === "Enter" && target === flame.box) {
		flame.zoomTo(flame.current);
	} else if ((key === "Enter" || key === " ") && target.matches("li, tr")) {
		target.click();
	} else {
		return;
	}
	event.preventDefault();
}

for (const [id, action] of Object.entries(ACTIONS))
	byId(id).addEventListener("click", action);
byId("search").addEventListener("input", event => change({ search: event.target.value }, "search"));
byId("search").addEventListener("blur", () => address.endGesture());
addEventListener("keydown", pressKey);
addEventListener("resize", draw);
addEventListener("popstate", () => {
	flame.current = null;
	address.load();
	draw();
	timeline?.revealChosen();
});
writePage();
address.load();
draw();
timeline?.revealChosen();
