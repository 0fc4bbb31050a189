// SPDX-License-Identifier: GPL-2.0
// One request, step by step. A call that another profiled process answered is followed by the
// steps of the request that it became there.

/* global byId, element, familyColour, formatInstant, formatTime, listeners, PART_CALL,
   PART_QUEUE, PART_SLEEP, PART_UNATTRIBUTED, roundSteps, taskRows */
/* exported drawWaterfall */

const DEEPEST_CALL = 6;
const STEP_TICKS = 5;
const FRAMES_FOLDED = 3;

// Sums have no one place in time, so they come after a request's other steps.
function listSteps(request, depth = 0) {
	return [...request.steps].sort((a, b) => a.isSum - b.isSum).flatMap(step => [
		{ step, request, depth },
		...step.callee && depth < DEEPEST_CALL ?
			[{ request: step.callee, depth: depth + 1 }, ...listSteps(step.callee, depth + 1)] : [],
	]);
}

function nameThread(thread) {
	return thread ? `${thread.name} ${thread.id}` : "a thread";
}

// The sleep in the timeline that is most of the step, or null.
function sleepOfStep({ thread, activity: { part }, start, end, time }) {
	const overlap = span => Math.min(span.end, end) - Math.max(span.start, start);

	return (part.site && thread?.spans.find(span =>
		!span.isSum && span.row.site === part.site && overlap(span) > time / 2)) || null;
}

// Where a stack has the program's own functions, each long run of others folds into a button.
function stackLine(frames) {
	const line = element("p", "", "stack"), runs = [], folds = frames.some(([, own]) => own);

	frames.forEach(([name, own], i) => {
		if (own || !i || frames[i - 1][1] || i === frames.length - 1)
			runs.push({ own, names: [] });
		runs.at(-1).names.push(name);
	});
	runs.forEach(({ own, names }, i) => {
		const whole = element(own ? "b" : "span", names.join(" → "), own ? "own" : "");
		const button = element("button", `${names.length} frames`, "fold");

		button.addEventListener("click", () => button.replaceWith(whole));
		line.append(i ? " → " : "", folds && names.length >= FRAMES_FOLDED ? button : whole);
	});
	return line;
}

function describeWaker(step, sleep) {
	const { kind } = step.activity.part;

	if (sleep?.waker)
		return `Woken by ${sleep.waker}.`;
	return kind === PART_SLEEP && (sleep?.isPart ? "The sleep had not ended." : "Its waker is not known.");
}

function describeCallee({ activity, callee }) {
	const listener = listeners[activity.callee];

	return listener && (callee ? "The request below was matched to this call by its start and its end." :
		`No traced one of the ${listener.title.replace(/^R/, "r")} could be matched to this call.`);
}

function describeStep(step, request, sleep) {
	const { activity: { part, frames }, count, thread } = step, after = time => formatTime(time - request.start);

	return [
		formatTime(step.time) + (thread && part.kind !== PART_QUEUE ? ` in ${nameThread(thread)}` : "") + (step.isSum ?
			`, ${count > 1 ? `in ${count} stretches` : "somewhere"} between ${after(step.start)} and ${after(step.end)} after the request arrived.` :
			step.start > request.start ? `, from ${after(step.start)} after the request arrived.` : ", from the request's arrival."),
		part.estimated && "This step is an estimate: the thread served other requests meanwhile, or the request changed threads.",
		part.kind === PART_UNATTRIBUTED && taskRows.length &&
			"It may have waited as a suspended task. Tasks are sampled, so only the table of all requests has their waits.",
		describeWaker(step, sleep),
		describeCallee(step),
		!frames.length && (part.kind === PART_SLEEP || part.kind === PART_CALL) && "No stack was taken for it.",
	].filter(Boolean).join(" ");
}

function describeAwaited({ awaited, activity }) {
	const lead = `For ${formatTime(awaited.time)} of that time`, doing = awaited.activity.part.text;

	if (activity.part.kind === PART_QUEUE)
		return `${lead}, the thread that then took it, ${nameThread(awaited.thread)}, was ${doing}.`;
	return awaited.hasOthers ?
		`${lead}, it waited for ${nameThread(awaited.thread)} and other threads in turn, which were ${doing}.` :
		`${lead}, it waited for ${nameThread(awaited.thread)}, which was ${doing}.`;
}

function stepDetails({ step, request }, showStep) {
	const box = element("div", "", "step-details"), sleep = sleepOfStep(step);

	box.append(element("p", describeStep(step, request, sleep)), stackLine(step.activity.frames));
	if (step.awaited)
		box.append(element("p", describeAwaited(step)), stackLine(step.awaited.activity.frames));
	if (step.thread && step.end > 0 && !byId("timeline-panel").hidden) {
		const button = box.appendChild(element("button", "Show in the timeline"));

		button.addEventListener("click", () => showStep(step, sleep));
	}
	return box;
}

function placeBar(bar, { start, end }, whole) {
	const percent = time => 100 * Math.min(Math.max((time - whole.start) / whole.time, 0), 1);

	bar.style.left = `${percent(start)}%`;
	bar.style.width = `${percent(end) - percent(start)}%`;
	return bar;
}

// With no step, it is the heading of a request in another process.
function stepRow({ step, request, depth }, whole) {
	const row = element(step ? "button" : "div", "", step ? "step" : "step process");
	const part = step?.activity.part, track = element("span", "", "track");
	const label = element("span", part?.text ?? request.listener.title.replace(/^Requests/, "↳ request"), "label");

	if (step?.count > 1)
		label.append(element("span", `, ${step.count} times`, "faint"));
	label.style.paddingLeft = `${depth}em`;
	track.append(placeBar(element("i", "", step?.isSum ? "sum" : "", part && familyColour(part.family)), step ?? request, whole));
	row.append(label, element("span", step?.thread && part.kind !== PART_QUEUE ? nameThread(step.thread) : "", "thread faint"), track,
		element("span", (part?.estimated ? "~" : "") + formatTime((step ?? request).time), "time"));
	return row;
}

function writeStepAxis(request) {
	const track = element("span", "", "track");

	for (const time of roundSteps(0, request.time, request.time / STEP_TICKS).times)
		track.appendChild(element("span", time ? formatTime(time).replace(/\.0+ /, " ") : "0")).style.left = `${100 * time / request.time}%`;
	byId("step-axis").replaceChildren(element("span", "", "label"), element("span", "", "thread"), track, element("span", "", "time"));
}

function writeWaterfall(request, view, change) {
	const lines = listSteps(request), { start, time, listener, unfinished } = request;

	byId("request-title").textContent = `A request ${unfinished ? "that is still open after" : "of"} ${formatTime(time)}`;
	byId("request-facts").textContent = `${listener.title.replace(/^Requests /, "")}, which arrived ` +
		(start < 0 ? `${formatTime(-start)} before the run began` : `at ${formatInstant(start, time / 100)}`) +
		". Click a step for its stack and its waker.";
	writeStepAxis(request);
	byId("steps").replaceChildren(...lines.map((line, place) => {
		line.row = stepRow(line, request);
		if (line.step)
			line.row.addEventListener("click", () => {
				change({ step: view.step === place ? null : place });
				byId("steps").details?.scrollIntoView({ block: "nearest" });
			});
		return line.row;
	}));
	return lines;
}

// The rows are made afresh only for another request, so that they keep the focus.
function drawWaterfall(view, change, showStep) {
	const box = byId("steps"), { request } = view;

	byId("waterfall").hidden = !request;
	if (!request)
		return;
	if (box.request !== request)
		Object.assign(box, { request, lines: writeWaterfall(request, view, change) });
	const opened = box.lines[view.step]?.step ? box.lines[view.step] : null;

	for (const line of box.lines.filter(each => each.step))
		line.row.setAttribute("aria-expanded", line === opened);
	if (box.opened === opened)
		return;
	box.details?.remove();
	Object.assign(box, { opened, details: opened && stepDetails(opened, showStep) });
	opened?.row.after(box.details);
}
