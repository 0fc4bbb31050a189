// SPDX-License-Identifier: GPL-2.0
// A chart for each listener. On the left is its latency over time, where shading counts all
// requests and a dot is a traced one. On the right is the histogram. Both have one logarithmic axis.

/* global bucketsIn, byId, data, element, formatInstant, formatTime, hideTip, listeners, plural,
   roundSteps, run, showTip, sumBuckets */
/* exported Latency */

const LISTENERS_LISTED = 4;
// In pixels. A chart is taller where it is the only one.
const PLOT_HEIGHTS = [132, 84], PLOT_TOP = 6, TIME_AXIS_HEIGHT = 18, LATENCY_AXIS_WIDTH = 50;
const SPREAD_WIDTH = 230, SPREAD_GAP = 12, BIN_HEIGHT = 6, DOT_REACH = 8, LEAST_DRAG = 4;
const TIME_TICK_SPACING = 90, LABEL_HEIGHT = 13;
// Of a narrow page.
const SPREAD_SHARE = 0.24;
// The axis reaches this factor beyond the quickest and the slowest request.
const AXIS_MARGIN = 1.4;
const SHADES = 4;
// More dots than this are drawn smaller.
const MANY_DOTS = 300;

function shape(parent, tag, attributes = {}, text = "") {
	const made = document.createElementNS("http://www.w3.org/2000/svg", tag);

	made.textContent = text;
	return parent.appendChild(setAttributes(made, attributes));
}

function setAttributes(target, attributes) {
	for (const [name, value] of Object.entries(attributes))
		target.setAttribute(name, value);
	return target;
}

class LatencyChart {
	constructor(listener, box, height, { view, change, showRequest }) {
		const times = [...listener.buckets, ...listener.requests].map(each => Math.max(each.time, 1));

		Object.assign(this, { listener, height, view, change, showRequest });
		// A request that has only just arrived would stretch the axis, and says nothing.
		this.low = times.slice(0, listener.buckets.length || times.length).reduce((a, b) => Math.min(a, b)) / AXIS_MARGIN;
		this.dots = listener.requests.filter(request => !request.unfinished || request.time >= this.low);
		this.high = times.reduce((a, b) => Math.max(a, b)) * AXIS_MARGIN;
		this.svg = shape(box, "svg", {
			height: PLOT_TOP + height + TIME_AXIS_HEIGHT, role: "img",
			"aria-label": "Latency over time, and its histogram",
		});
		this.svg.addEventListener("pointerdown", event => this.press(event));
		this.svg.addEventListener("pointermove", event => this.slide(event));
		this.svg.addEventListener("pointerup", event => this.release(event));
		this.svg.addEventListener("pointercancel", () => this.anchor = this.dragged = null);
		this.svg.addEventListener("pointerleave", hideTip);
	}

	xOf(time) {
		return LATENCY_AXIS_WIDTH + Math.min(Math.max(time / run.window, 0), 1) * this.courseWidth;
	}

	yOf(latency) {
		const share = Math.log(this.high / Math.max(latency, 1)) / Math.log(this.high / this.low);

		return PLOT_TOP + this.height * Math.min(Math.max(share, 0), 1);
	}

	// Bins count from the top.
	binAt(y) {
		return Math.min(Math.max(Math.floor((y - PLOT_TOP) / BIN_HEIGHT), 0), this.height / BIN_HEIGHT - 1);
	}

	binFloor(bin) {
		return Math.round(this.high * (this.low / this.high) ** ((bin + 1) * BIN_HEIGHT / this.height));
	}

	pointOf(event) {
		const { left, top } = this.svg.getBoundingClientRect();

		return { x: event.clientX - left, y: event.clientY - top };
	}

	requestNear({ x, y }) {
		let best = null, least = DOT_REACH;

		for (const request of this.dots) {
			const distance = Math.hypot(this.xOf(request.end) - x, this.yOf(request.time) - y);

			if (distance < least)
				[best, least] = [request, distance];
		}
		return best;
	}

	press(event) {
		if (event.button)
			return;
		this.anchor = this.pointOf(event);
		this.svg.setPointerCapture(event.pointerId);
	}

	// A drag takes whole columns.
	slide(event) {
		const point = this.pointOf(event), grain = this.listener.grain || 1;

		if (!this.anchor)
			return this.hover(event, point);
		if (this.anchor.x >= this.spreadLeft || (!this.dragged && Math.abs(point.x - this.anchor.x) < LEAST_DRAG))
			return;
		const [from, to] = [this.anchor.x, point.x].sort((a, b) => a - b).map(x =>
			(x - LATENCY_AXIS_WIDTH) / this.courseWidth * run.window / grain);

		this.dragged = { start: Math.max(Math.floor(from) * grain, 0), end: Math.min(Math.ceil(to) * grain, run.window) };
		hideTip();
		this.drawChoice();
	}

	release(event) {
		const { anchor, dragged, listener, view } = this, point = this.pointOf(event);
		const request = this.requestNear(point);
		const kept = listener === view.listener ? {} : { listener, least: 0, request: null, step: null };

		this.anchor = this.dragged = null;
		hideTip();
		if (dragged)
			this.change({ ...kept, range: dragged.start < dragged.end ? dragged : null });
		else if (anchor?.x >= this.spreadLeft)
			this.change({ ...kept, least: this.binFloor(this.binAt(point.y)) });
		else if (anchor && request)
			this.showRequest(request);
		else if (anchor)
			this.change(kept);
	}

	hover(event, point) {
		const least = this.binFloor(this.binAt(point.y)), request = this.requestNear(point);

		if (point.x >= this.spreadLeft)
			showTip(event, `${formatTime(least)} or more`,
				[plural(sumBuckets(bucketsIn(this.listener, { least })).count, "request"), "Click to choose them."]);
		else if (request)
			showTip(event, `${request.unfinished ? "Open for" : "A request of"} ${formatTime(request.time)}`,
				["Click to see its steps."]);
		else
			hideTip();
	}

	// Powers of ten; with twos and fives, or every digit, if that gives too few.
	latencyTicks() {
		const powers = Array.from({ length: 19 }, (_, power) => 10 ** power);
		let ticks;

		for (const factors of [[1], [1, 3], [1, 2, 5], [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]]) {
			ticks = powers.flatMap(power => factors.map(factor => factor * power))
				.filter(time => time >= this.low && time <= this.high);
			if (ticks.length >= 3)
				break;
		}
		return ticks;
	}

	drawAxes() {
		const bottom = PLOT_TOP + this.height;
		const { times, step } = roundSteps(0, run.window, run.window * TIME_TICK_SPACING / this.courseWidth);
		let lastY = Infinity;

		shape(this.svg, "rect", { class: "course", x: LATENCY_AXIS_WIDTH, y: PLOT_TOP, width: this.courseWidth, height: this.height });
		shape(this.svg, "rect", { class: "spread", x: this.spreadLeft, y: PLOT_TOP, width: this.spreadWidth, height: this.height });
		for (const time of this.latencyTicks()) {
			const y = Math.round(this.yOf(time)) + 0.5;

			if (lastY - y < LABEL_HEIGHT)
				continue;
			lastY = y;
			shape(this.svg, "path", { class: "grid", d: `M${LATENCY_AXIS_WIDTH} ${y}H${this.width}` });
			shape(this.svg, "text", { x: LATENCY_AXIS_WIDTH - 6, y: y + 4, "text-anchor": "end" },
				formatTime(time).replace(/\.0+ |(\.\d)0 /, "$1 "));
		}
		for (const time of times)
			shape(this.svg, "text", { x: this.xOf(time), y: bottom + LABEL_HEIGHT }, time ? formatInstant(time, step) : "0");
		shape(this.svg, "text", { x: this.spreadLeft, y: bottom + LABEL_HEIGHT }, "how many");
	}

	// The cells of one shade are one path.
	drawCourse() {
		const cells = new Map(), paths = Array(SHADES).fill("");

		for (const { start, time, count } of this.listener.buckets) {
			const bin = this.binAt(this.yOf(time)), key = `${start} ${bin}`;

			cells.set(key, { start, bin, count: count + (cells.get(key)?.count ?? 0) });
		}
		const most = [...cells.values()].reduce((a, cell) => Math.max(a, cell.count), 1);

		for (const { start, bin, count } of cells.values())
			paths[Math.floor((SHADES - 1) * Math.log(count) / Math.log(most + 1) + 0.5)] +=
				`M${this.xOf(start)} ${PLOT_TOP + bin * BIN_HEIGHT}H${this.xOf(start + this.listener.grain)}` +
				`v${BIN_HEIGHT}H${this.xOf(start)}z`;
		paths.forEach((d, shade) => shape(this.svg, "path", { class: "cells", d, opacity: 0.12 + 0.13 * shade }));
		for (const request of this.dots)
			shape(this.svg, "circle", {
				class: request.unfinished ? "dot open" : "dot", r: request.unfinished ? 3 : this.dots.length > MANY_DOTS ? 1.3 : 2.2,
				cx: this.xOf(request.end), cy: this.yOf(request.time),
			});
	}

	drawSpread() {
		const counts = Array(this.height / BIN_HEIGHT).fill(0), { median, p99 } = this.listener;

		for (const { time, count } of this.listener.buckets)
			counts[this.binAt(this.yOf(time))] += count;
		// The labels have the right half, if there is room for them.
		const hasLabels = this.spreadWidth === SPREAD_WIDTH && this.listener.buckets.length;
		const scale = this.spreadWidth * (hasLabels ? 0.55 : 1) / Math.max(...counts);

		counts.forEach((count, bin) => count && shape(this.svg, "rect", {
			class: "bin", x: this.spreadLeft, y: PLOT_TOP + bin * BIN_HEIGHT,
			width: Math.max(count * scale, 2), height: BIN_HEIGHT - 1,
		}));
		if (!hasLabels)
			return;
		const top = Math.min(Math.max(this.yOf(p99) + 4, LABEL_HEIGHT + 3), this.height - LABEL_HEIGHT);

		shape(this.svg, "text", { class: "figure", x: this.width - 4, y: top }, `p99 ${formatTime(p99)}`);
		shape(this.svg, "text", { class: "figure", x: this.width - 4, y: Math.max(this.yOf(median) + 4, top + LABEL_HEIGHT) },
			`median ${formatTime(median)}`);
	}

	// A frame round the chosen requests, and a ring round the one that is opened.
	drawChoice() {
		const { listener, request } = this.view, isChosen = listener === this.listener;
		const range = this.dragged ?? this.view.range, least = isChosen ? this.view.least : 0;
		const left = this.xOf(range?.start ?? 0);

		setAttributes(this.frame, {
			x: left, width: Math.max((range ? this.xOf(range.end) : this.width - 1) - left, 1),
			y: PLOT_TOP, height: this.yOf(least) - PLOT_TOP, visibility: range || least ? "visible" : "hidden",
		});
		setAttributes(this.ring, {
			cx: this.xOf(request?.end ?? 0), cy: this.yOf(request?.time ?? 0),
			visibility: this.dots.includes(request) ? "visible" : "hidden",
		});
	}

	draw(width) {
		if (width !== this.width) {
			this.width = width;
			this.spreadWidth = Math.min(SPREAD_WIDTH, Math.round(width * SPREAD_SHARE));
			this.spreadLeft = width - this.spreadWidth;
			this.courseWidth = Math.max(this.spreadLeft - SPREAD_GAP - LATENCY_AXIS_WIDTH, 1);
			this.svg.replaceChildren();
			this.drawAxes();
			this.drawCourse();
			this.drawSpread();
			this.frame = shape(this.svg, "rect", { class: "choice" });
			this.ring = shape(this.svg, "circle", { class: "ring", r: 5 });
		}
		this.drawChoice();
	}
}

class Latency {
	// It has change() set the view's listener, least and range.
	constructor(view, change, showRequest) {
		Object.assign(this, { view, change, showRequest, listed: LISTENERS_LISTED, blocks: new Map() });
		byId("more-listeners").textContent = `Show all ${listeners.length} listeners`;
		byId("more-listeners").addEventListener("click", () => {
			this.listed = listeners.length;
			this.draw();
		});
		byId("calls").hidden = !data.calls.length;
		byId("calls").firstChild.textContent = `Calls to ${plural(data.calls.length, "upstream")}`;
		byId("calls").append(...data.calls.map(text => element("p", text)));
	}

	addBlock(listener) {
		const box = element("div", "", "listener"), heading = element("p");
		const title = element("button", listener.title);
		const hasTimes = run.window && (listener.buckets.length || listener.requests.length);

		title.addEventListener("click", () => this.change({ listener, least: 0, request: null, step: null }));
		heading.append(title, element("span", listener.headline.slice(listener.title.length)), " ",
			element("span", listener.remarks, "faint"));
		box.append(heading);
		box.style.order = listener.index;
		byId("listeners").append(box);
		this.blocks.set(listener, {
			box, title, chart: hasTimes ? new LatencyChart(listener, box, PLOT_HEIGHTS[+(listeners.length > 1)], this) : null,
		});
	}

	draw() {
		for (const listener of [...listeners.slice(0, this.listed), this.view.listener])
			if (!this.blocks.has(listener))
				this.addBlock(listener);
		byId("more-listeners").hidden = this.blocks.size === listeners.length;
		for (const [listener, { box, title, chart }] of this.blocks) {
			title.setAttribute("aria-current", listener === this.view.listener);
			box.classList.toggle("chosen", listener === this.view.listener && listeners.length > 1);
			chart?.draw(chart.svg.clientWidth);
		}
	}
}
