// SPDX-License-Identifier: GPL-2.0
// The findings' cards, and the rows and the parts of requests that each finding is about.

/* global baseline, byId, data, element, familyColour, formatAbout, formatTime, listeners,
   PART_SLEEP, rows, run, Sum, taskRows */
/* exported drawFindings, findingHasPart, findings, writeFindings */

// enum family
const CPU_FAMILIES = [6, 7];

const findings = baseline ? [] : run.findings.map(readFinding);

function sumRows(some) {
	const sum = new Sum();

	for (const row of some)
		sum.include(row, row);
	return sum;
}

// Time on a CPU, and a child process's, has no sites. It is known by its threads and its kind of wait.
function readFinding(finding, index) {
	const sites = new Set(finding.sites), threads = finding.threads.map(place => run.threads[place]);
	const isOnCpu = CPU_FAMILIES.includes(data.waits[finding.wait].family);
	const has = row => sites.size ? sites.has(row.site) :
		row.wait === finding.wait && (threads.length ? threads.includes(row.thread) : isOnCpu);
	const ofThreads = rows.filter(has), ofTasks = taskRows.filter(has);
	const isOfTasks = sumRows(ofTasks).time > sumRows(ofThreads).time;

	return {
		...finding, index, sites, threads, isOnCpu, isOfTasks,
		listener: listeners[finding.listener],
		rows: new Set(isOfTasks ? ofTasks : ofThreads),
	};
}

function findingHasPart(finding, part) {
	if (finding.part === PART_SLEEP)
		return finding.sites.has(part.site);
	return part.kind === finding.part && (!finding.upstream || part.upstream === finding.upstream);
}

function writeFindings(show) {
	for (const finding of findings) {
		const wait = data.waits[finding.wait];
		const card = finding.card = element("li", "", "", familyColour(wait.family));

		card.append(element("small", wait.name), element("p", [finding.text, finding.detail].filter(Boolean).join(" ")));
		card.tabIndex = 0;
		card.title = "Show this finding's time";
		card.addEventListener("click", () => show(finding));
		byId("findings").append(card);
	}
}

function describeFinding(finding) {
	const sum = sumRows(finding.rows), name = `finding ${finding.index + 1}`;

	if (finding.rows.size)
		return `Only the waits of ${name}: ${formatAbout(sum)}${formatTime(sum.time)} in the whole run.`;
	return `The time of ${name} is not in this graph. ` + (finding.isOnCpu ?
		"It was spent on a CPU or waiting for one, which a report has only with --wall." :
		"No thread slept for it in a wait of its own.");
}

function drawFindings({ finding }) {
	for (const each of findings)
		each.card.setAttribute("aria-current", each === finding);
	byId("finding-bar").hidden = !finding;
	byId("finding-note").textContent = finding ? describeFinding(finding) : "";
}
