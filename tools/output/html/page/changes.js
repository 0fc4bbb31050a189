// SPDX-License-Identifier: GPL-2.0
// The tables of a comparison: the change in each listener's latency, and the waits that changed most.

/* global baseline, buildTree, byId, data, describeChange, element, figure, formatChange,
   formatTime, GREW, IDLE, isSteady, nameSite, NEUTRAL, rows, run, SHRANK, siteOf, Sum,
   taskRows, viewPath */
/* exported writeComparison */

const CHANGES_LISTED = 8, IDLE_CHANGES_LISTED = 3, PART_CHANGES_LISTED = 5;
// A part gets a row from this share of the larger mean.
const LEAST_PART_CHANGE = 0.01;

function changeLine(sum, name, isIdle = false) {
	const line = element("tr", "", isIdle ? "idle" : ""), label = element("td", name);
	const hue = isIdle || isSteady(sum) ? NEUTRAL : sum.time > sum.before ? GREW : SHRANK;

	if (isIdle)
		label.prepend(element("span", "idle", "tag"));
	line.append(element("td", formatChange(sum), "swatch", hue),
		element("td", formatTime(sum.before)), element("td", formatTime(sum.time)), label);
	return line;
}

function sumOf(before, time) {
	return Object.assign(new Sum(), { before, time });
}

function changeSize(sum) {
	return Math.abs(sum.time - sum.before);
}

function latencyLines({ before, after, parts }) {
	const least = LEAST_PART_CHANGE * Math.max(before.mean_ns, after.mean_ns);
	const changed = parts.map(part => Object.assign(sumOf(part.before_ns, part.after_ns), { text: part.text }))
		.filter(sum => changeSize(sum) >= least).sort((a, b) => changeSize(b) - changeSize(a));

	return [
		...[["median", "p50_ns"], ["p99", "p99_ns"], ["mean", "mean_ns"]].map(([name, member]) =>
			changeLine(sumOf(before[member], after[member]), name)),
		...changed.slice(0, PART_CHANGES_LISTED).map(sum => changeLine(sum, `↳ of the mean: ${sum.text}`)),
	];
}

function writeLatencyChanges() {
	const box = byId("latency-changes");

	for (const endpoint of [...data.endpoints, ...data.upstreams]) {
		const untimed = ["before", "after"].find(side => !endpoint[side]?.mean_ns);
		const table = element("table"), head = element("tr");

		head.append(...["Change", "Before", "After", "Latency"].map(title => element("th", title)));
		if (!untimed)
			table.append(head, ...latencyLines(endpoint));
		box.append(element("h2", endpoint.title + (untimed ? `: none was timed ${untimed}` : "")), table);
	}
	box.hidden = !box.children.length;
}

function sumSites(some, tasks) {
	const waits = new Map();

	for (const row of some) {
		const site = siteOf(row), key = site.map(hop => hop.index).join();

		if (!waits.has(key))
			waits.set(key, Object.assign(new Sum(), { site, tasks, idle: row.verdict === IDLE }));
		waits.get(key).include(row, row);
	}
	return [...waits.values()];
}

// Idle time only mirrors the change in the other waits, so it comes after them.
function writeChanges(view, show) {
	const ranked = [...sumSites(rows, false), ...sumSites(taskRows, true)].sort((a, b) =>
		a.isNoise - b.isNoise || changeSize(b) - changeSize(a));

	for (const wait of [...ranked.filter(each => !each.idle).slice(0, CHANGES_LISTED),
		...ranked.filter(each => each.idle).slice(0, IDLE_CHANGES_LISTED)]) {
		const line = changeLine(wait, `${wait.site[0].name}: ${nameSite(wait.site)}`, wait.idle);

		line.tabIndex = 0;
		line.addEventListener("click", () =>
			show({ idle: view.idle || wait.idle, tasks: wait.tasks, zoom: viewPath({ path: wait.site }, view) }));
		byId("changes").append(line);
	}
	byId("changes-panel").hidden = !ranked.length;
}

function writeComparison(view, show) {
	const parts = element("div", "", "parts");
	const all = buildTree({ ...view, idle: true });

	parts.append(figure(formatTime(all.before), "before"), figure(formatTime(all.time), "after"),
		figure(describeChange(all)[0], "change"));
	byId("thread-times").append(parts);
	byId("kind").textContent = "comparison";
	byId("scope").textContent = `${run.scope} · before: ${baseline.scope}, ${baseline.title}`;
	byId("flame-title").textContent = "What changed";
	byId("scale").hidden = false;
	byId("scale").append(element("li", "grew", "swatch", GREW), element("li", "shrank", "swatch", SHRANK),
		element("li", all.variance ? "steady, or within the error of sampling" : "steady", "swatch", NEUTRAL),
		element("li", "width: both runs together"));
	writeLatencyChanges();
	writeChanges(view, show);
}
