// SPDX-License-Identifier: GPL-2.0
// Where the chosen requests' time went, beside the usual request's; and the slowest of them.

/* global bucketsIn, byId, element, familyColour, findingHasPart, formatInstant, formatShare,
   formatTime, listeners, partsOfSample, plural, requestsIn, sumBuckets, taskRows */
/* exported drawBreakdown */

const PARTS_LISTED = 7, REQUESTS_LISTED = 5;
// A part gets a row of its own from this share of either column.
const LEAST_PART = 0.01;
// A smaller share is drawn as none.
const LEAST_SHOWN = 0.0005;

// The tool's own parts rest on every traced request and on suspended tasks, so they are
// preferred. The page has only a sample, and sums that for any other choice.
function columnOf(title, listener, choice, parts) {
	const sample = requestsIn(listener, choice).filter(request => request.weight);

	return { title, ...sumBuckets(bucketsIn(listener, choice)), parts: parts ?? partsOfSample(sample), traced: parts ? null : sample.length };
}

function columnsOf({ listener, least, range }) {
	if (!least && !range)
		return [{ ...columnOf(listener.mean ? "All requests" : "Stuck requests", listener, {}, listener.parts), mean: listener.mean }];
	const isSlow = !range && least === listener.slowFrom;

	return [
		columnOf(range ? "Chosen requests" : "Slow requests", listener, { least, range }, isSlow ? listener.slowParts : null),
		columnOf("Usual request", listener, { limit: listener.slowFrom || Infinity }, isSlow ? listener.usualParts : null),
	];
}

// A line has a part, and its share of each column. The small parts are one line.
function linesOf(columns) {
	const lines = new Map();

	columns.forEach((column, place) => {
		for (const part of column.parts) {
			if (!lines.has(part.text))
				lines.set(part.text, { part, shares: columns.map(() => 0) });
			lines.get(part.text).shares[place] += part.share;
		}
	});
	const size = line => Math.max(...line.shares);
	const large = new Set([...lines.values()].filter(line => size(line) >= LEAST_PART)
		.sort((a, b) => size(b) - size(a)).slice(0, PARTS_LISTED));
	const small = [...lines.values()].filter(line => !large.has(line));

	return [...lines.values()].filter(line => large.has(line)).concat(small.length > 1 ? {
		part: { text: plural(small.length, "smaller part"), family: 0 },
		shares: columns.map((_, place) => small.reduce((sum, line) => sum + line.shares[place], 0)),
	} : small).filter(line => size(line) >= LEAST_SHOWN);
}

// The bars of both columns have one scale.
function partCell(column, share, part, longest) {
	const cell = element("td"), bar = element("i", "", "amount", familyColour(part.family));

	if (!column.parts.length)
		return element("td", "unknown", "faint");
	if (share < LEAST_SHOWN)
		return element("td", "–", "faint");
	bar.style.width = `${100 * share * (longest ? column.mean / longest : 1)}%`;
	cell.append(element("b", column.mean ? (part.estimated ? "~" : "") + formatTime(share * column.mean) : ""),
		" ", element("span", formatShare(share, 1), "faint"), bar);
	return cell;
}

function columnHead({ title, mean }) {
	const cell = element("th", `${title} `);

	cell.append(element("b", mean ? formatTime(mean) : ""));
	return cell;
}

function writeParts(view, columns) {
	const head = element("tr"), longest = Math.max(...columns.map(column => column.mean));
	const finding = view.finding?.listener === view.listener ? view.finding : null;

	head.append(element("th", listeners.length > 1 ? view.listener.title : ""), ...columns.map(columnHead));
	byId("parts").replaceChildren(head, ...linesOf(columns).map(({ part, shares }) => {
		const line = element("tr", "", finding && findingHasPart(finding, part) ? "found" : "");

		line.append(element("td", part.text, "swatch", familyColour(part.family)),
			...columns.map((column, place) => partCell(column, shares[place], part, longest)));
		return line;
	}));
	byId("parts").hidden = !columns[0].parts.length;
}

function describeChoice({ listener, least, range }, { count }) {
	const resolution = range && Math.min(listener.grain, range.end - range.start);

	if (!least && !range)
		return count ? `${plural(count, "request")}. In the chart, drag over a time, or click a bar or a dot.` : "";
	return `${range ? "About " : ""}${count.toLocaleString("en")} of ${plural(sumBuckets(listener.buckets).count, "request")}` +
		(least ? ` took ${formatTime(least)} or more` : "") + (least && range ? " and" : "") +
		(range ? ` ended from ${formatInstant(range.start, resolution)} to ${formatInstant(range.end, resolution)}.` : ".");
}

function describeBasis([{ count, parts, traced }]) {
	if (!parts.length)
		return count ? "None of these requests was traced, so where their time went is not known." : "No request was timed here.";
	if (traced === null)
		return count ? "Times are means for one request." : "";
	return `Times are means for one request, estimated from the ${plural(traced, "traced request")} among these.` +
		(taskRows.length ? " What suspended tasks waited for is known only for the whole run." : "");
}

function requestButton(request, longest, show) {
	const button = Object.assign(element("button"), { request }), strip = element("span", "", "strip");

	for (const part of partsOfSample([{ steps: request.steps, time: request.time, weight: 1 }])) {
		const piece = element("i", "", "", familyColour(part.family));

		piece.style.width = `${100 * part.share * request.time / longest}%`;
		strip.append(piece);
	}
	button.append(element("b", formatTime(request.time)), strip, element("span",
		request.unfinished ? "still open" : `at ${formatInstant(request.end, 1e7)}`, "faint"));
	button.addEventListener("click", () => show(request));
	return button;
}

function writeRequests(view, show) {
	const { listener } = view, slowest = requestsIn(listener, view).slice(0, REQUESTS_LISTED);
	const distance = request => Math.abs(request.time - listener.median);
	const [usual] = listener.requests.filter(request => !request.unfinished).sort((a, b) => distance(a) - distance(b));
	const longest = Math.max(slowest[0]?.time ?? 0, usual?.time ?? 0);
	const group = (title, some) => some.length ?
		[element("h3", title), ...some.map(request => requestButton(request, longest, show))] : [];

	byId("request-list").replaceChildren(...group("The slowest that were traced", slowest),
		...group("The nearest to the median", usual ? [usual] : []));
}

// The buttons are made afresh only for another choice, so that they keep the focus.
function drawBreakdown(view, show) {
	const { listener, least, range } = view, box = byId("breakdown");
	const choice = [listener.index, least, range?.start, range?.end, view.finding?.index].join();

	if (box.choice !== choice) {
		const columns = columnsOf(view);

		box.choice = choice;
		writeParts(view, columns);
		writeRequests(view, show);
		byId("chosen-requests").textContent = describeChoice(view, columns[0]);
		byId("parts-note").textContent = describeBasis(columns);
	}
	box.hidden = !listener.buckets.length && !listener.requests.length;
	byId("all-requests").setAttribute("aria-pressed", !least && !range);
	byId("slow-requests").setAttribute("aria-pressed", !!least);
	byId("slow-requests").disabled = !listener.buckets.length;
	for (const button of byId("request-list").querySelectorAll("button"))
		button.setAttribute("aria-current", button.request === view.request);
}
