// SPDX-License-Identifier: GPL-2.0
// The words on the page, and what its buttons and keys do.
/* global baseline, buildTree, byId, data, describeChange, element, familyColour,
   Flame, formatShare, formatTime, GREW, hops, IDLE, isWakerSide, NEUTRAL, plural,
   rows, run, SHRANK, Timeline */

const view = {
	invert: false,
	compact: true,
	kernel: true,
	wakers: true,
	idle: !run.foldsIdle,
	range: null,
	threads: new Set(),
};
const TOGGLE_KEYS = { i: "invert", c: "compact", k: "kernel", w: "wakers", d: "idle" };
const LEDGER_COLOURS = {
	"blocked": "var(--accent)",
	"on CPU": familyColour(6),
	"preempted": familyColour(7),
	"unaccounted": NEUTRAL,
};

const flame = new Flame(byId("flame"), view);
const timeline = !baseline && run.spans.length && run.window ? new Timeline(view, update) : null;

function figure(value, caption, hue) {
	const part = element("div");

	part.append(element("b", value), element("span", caption, hue && "swatch", hue));
	return part;
}

function writeLedger() {
	const whole = Object.values(run.ledger).reduce((sum, time) => sum + time, 0);
	const parts = element("div", "", "parts"), meter = element("div", "", "meter");

	for (const [name, time] of Object.entries(run.ledger)) {
		if (name === "unaccounted" && time <= whole / 1000)
			continue;
		const hue = LEDGER_COLOURS[name], stretch = element("i", "", "", hue);

		parts.append(time === null ? figure("unknown", name, hue) :
			figure(formatTime(time), `${name} ${formatShare(time, whole)}`, hue));
		stretch.style.flex = `${time / whole} 0 0`;
		meter.append(stretch);
	}
	byId("ledger").append(parts, meter);
}

function writeComparison() {
	const parts = element("div", "", "parts");
	const all = buildTree({ ...view, idle: true });

	parts.append(figure(formatTime(all.before), "before"), figure(formatTime(all.time), "after"),
		figure(describeChange(all)[0], "change"));
	byId("ledger").append(parts);
	byId("kind").textContent = "comparison";
	byId("scope").textContent = `${run.scope} · before: ${baseline.scope}, ${baseline.title}`;
	byId("flame-title").textContent = "What changed";
	byId("scale").hidden = false;
	byId("scale").append(element("li", "grew", "swatch", GREW),
		element("li", "shrank", "swatch", SHRANK), element("li", "width: both runs together"));
}

function setSearch(text) {
	byId("search").value = text;
	flame.search(text);
}

function writeFindings() {
	for (const finding of run.findings) {
		const wait = data.waits[finding.wait];
		const card = element("li", "", "", familyColour(wait.family));

		card.append(element("small", wait.name), element("p", finding.text));
		byId("findings").append(card);
		if (!finding.function)
			continue;
		card.tabIndex = 0;
		card.title = "Show in the graph";
		card.addEventListener("click", () =>
			setSearch(byId("search").value === finding.function ? "" : finding.function));
		card.addEventListener("keydown", event => event.key === "Enter" && card.click());
	}
}

function writeRun() {
	const began = run.began && new Date(run.began).toISOString().slice(0, 16).replace("T", " ");
	const families = new Set(rows.map(row => row.family));

	byId("scope").textContent = [run.scope, run.kernel && `Linux ${run.kernel}`,
		began && `${began} UTC`].filter(Boolean).join(" · ");
	writeLedger();
	writeFindings();
	data.families.forEach((name, family) => families.has(family) &&
		byId("legend").append(element("li", name, "swatch", familyColour(family))));
	byId("details").textContent = run.details.trimEnd();
	byId("details-panel").hidden = !run.details;
}

function writePage() {
	const warning = data.sides.flatMap(side => [side.empty, side.losses]).filter(Boolean).join(" ");
	const idle = rows.reduce((sum, row) => sum + (row.verdict === IDLE && !row.before && row.time), 0);

	document.title = `${run.title} · sleepprof`;
	byId("title").textContent = byId("title").title = run.title;
	byId("warning").textContent = warning;
	byId("warning").hidden = !warning;
	byId("small-print").append(...[run.smallPrint, ...run.remarks].map(text => element("p", text)));
	byId("timeline-panel").hidden = !timeline;
	byId("flame-panel").hidden = !rows.length;
	byId("kernel").hidden = !hops.some(hop => hop.role === "kernel");
	byId("wakers").hidden = !hops.some(isWakerSide);
	byId("idle").hidden = !rows.some(row => row.verdict === IDLE);
	byId("idle").append(` ${formatTime(idle)}`);
	if (baseline)
		writeComparison();
	else
		writeRun();
}

function describeSelection() {
	const { range, threads } = view;
	const [only] = threads;

	return [
		threads.size > 1 ? plural(threads.size, "thread") : only && `${only.name} ${only.id}`,
		range && `${formatTime(range.start)} to ${formatTime(range.end)}`,
	].filter(Boolean).join(", ");
}

function update() {
	const selection = describeSelection();

	for (const name of Object.values(TOGGLE_KEYS))
		byId(name).setAttribute("aria-pressed", view[name]);
	byId("selection").textContent = selection || "Drag to choose a time, click to choose a thread";
	byId("clear").hidden = !selection;
	flame.show(buildTree(view));
	timeline?.draw();
}

function toggle(name) {
	view[name] = !view[name];
	update();
}

function clearSelection() {
	view.range = null;
	view.threads.clear();
	update();
}

function toggleTheme(dark) {
	document.documentElement.classList.toggle("dark", dark);
	timeline?.draw();
}

// Each press undoes one thing, the most local first.
function goBack() {
	if (flame.found)
		setSearch("");
	else if (flame.zoom !== flame.root)
		flame.zoomTo(flame.root);
	else
		clearSelection();
}

function pressKey(event) {
	const { key, target } = event;

	if (event.ctrlKey || event.metaKey || event.altKey)
		return;
	if (target === byId("search")) {
		if (key !== "Escape" && key !== "Enter")
			return;
		if (key === "Escape")
			setSearch("");
		flame.box.focus({ preventScroll: true });
	} else if (key === "/") {
		byId("search").select();
	} else if (key === "Escape") {
		goBack();
	} else if (key === "t") {
		toggleTheme();
	} else if (Object.hasOwn(TOGGLE_KEYS, key)) {
		toggle(TOGGLE_KEYS[key]);
	} else if (key.startsWith("Arrow")) {
		flame.box.focus({ preventScroll: true });
		flame.move(key);
	} else if (key === "Enter" && target === flame.box) {
		flame.zoomTo(flame.current);
	} else {
		return;
	}
	event.preventDefault();
}

for (const name of Object.values(TOGGLE_KEYS))
	byId(name).addEventListener("click", () => toggle(name));
byId("reset").addEventListener("click", () => flame.zoomTo(flame.root));
byId("clear").addEventListener("click", clearSelection);
byId("theme").addEventListener("click", () => toggleTheme());
byId("search").addEventListener("input", event => flame.search(event.target.value));
addEventListener("keydown", pressKey);

document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
writePage();
update();

addEventListener("resize", update);
