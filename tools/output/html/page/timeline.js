// SPDX-License-Identifier: GPL-2.0
// A lane for each thread. Only the lanes in sight are drawn, on a canvas that
// stays put while its box scrolls.
/* global byId, data, element, formatTime, HARMFUL, hideTip, IDLE, rows, run,
   showTip, UNKNOWN */
/* exported Timeline */

const LANE_HEIGHT = 19;
const LANES_IN_SIGHT = 10;
const LABEL_WIDTH = 190;
const SHORTEST_DRAG = 3;
const TICK_SPACING = 110;
const IDLE_ALPHA = 0.28;
const HARM_WEIGHT = 10;

// If they do not all fit, those that waited to most harm come first.
function orderLanes() {
	const ranks = new Map();

	for (const row of rows) {
		const rank = ranks.get(row.thread) ?? [0, 0, 0];

		rank[row.verdict] += row.time;
		ranks.set(row.thread, rank);
	}
	const lanes = run.threads.filter(thread => ranks.has(thread));
	const busy = thread => ranks.get(thread)[HARMFUL] * HARM_WEIGHT + ranks.get(thread)[UNKNOWN];

	return lanes.length > LANES_IN_SIGHT ? lanes.sort((a, b) => busy(b) - busy(a)) : lanes;
}

class Timeline {
	// It changes view.range and view.threads, and then calls changed().
	constructor(view, changed) {
		this.view = view;
		this.changed = changed;
		this.lanes = orderLanes();
		this.box = byId("lanes");
		this.canvas = byId("timeline");
		byId("lanes-height").style.height = `${this.lanes.length * LANE_HEIGHT}px`;
		this.box.addEventListener("scroll", () => this.draw());
		this.canvas.addEventListener("pointerdown", event => this.press(event));
		this.canvas.addEventListener("pointermove", event => this.slide(event));
		this.canvas.addEventListener("pointerup", event => this.release(event));
		this.canvas.addEventListener("pointercancel", () => this.anchor = null);
		this.canvas.addEventListener("pointerleave", hideTip);
	}

	get trackWidth() {
		return Math.max(this.box.clientWidth - LABEL_WIDTH, 1);
	}

	timeAt(x) {
		return Math.min(Math.max((x - LABEL_WIDTH) / this.trackWidth, 0), 1) * run.window;
	}

	xOf(time) {
		return LABEL_WIDTH + time / run.window * this.trackWidth;
	}

	threadAt(event) {
		return this.lanes[Math.floor((event.offsetY + this.box.scrollTop) / LANE_HEIGHT)];
	}

	press(event) {
		this.anchor = { x: event.offsetX, dragged: false };
		this.canvas.setPointerCapture(event.pointerId);
	}

	slide(event) {
		if (!this.anchor)
			return this.hover(event);
		if (Math.abs(event.offsetX - this.anchor.x) < SHORTEST_DRAG && !this.anchor.dragged)
			return;
		const [start, end] = [this.anchor.x, event.offsetX]
			.sort((a, b) => a - b).map(x => this.timeAt(x));

		this.anchor.dragged = true;
		this.view.range = start < end ? { start, end } : null;
		hideTip();
		this.draw();
	}

	release(event) {
		const thread = this.threadAt(event), chosen = this.view.threads;

		if (this.anchor && !this.anchor.dragged && thread && !chosen.delete(thread)) {
			if (!event.shiftKey && !event.ctrlKey && !event.metaKey)
				chosen.clear();
			chosen.add(thread);
		}
		this.anchor = null;
		this.changed();
	}

	hover(event) {
		const thread = this.threadAt(event);
		const from = this.timeAt(event.offsetX - 1), to = this.timeAt(event.offsetX + 1);

		if (!thread)
			return hideTip();
		const density = span => span.time / Math.max(span.end - span.start, to - from);
		const [span] = thread.spans.filter(each => each.start < to && each.end > from)
			.sort((a, b) => density(b) - density(a));
		const site = span?.row.path.filter(hop =>
			["frame", "library", "call", "object"].includes(hop.role));

		showTip(event, `${thread.name} ${thread.id}`, span ? [
			site.slice(-4).map(hop => hop.name).join(" → "),
			`${formatTime(span.time)} of ${data.waits[span.row.wait].name}, at ${formatTime(span.start)}`,
		] : [thread.command ?? ""]);
	}

	// For each family, and again for its idle time: how full each pixel is.
	measure(thread) {
		const width = this.trackWidth, scale = width / run.window, layers = [];

		for (const span of thread.spans) {
			const layer = layers[span.row.family * 2 + (span.row.verdict === IDLE)] ??=
				new Float32Array(width);
			const from = span.start * scale, to = Math.min(span.end * scale, width);
			const density = span.time / (span.end - span.start);

			for (let x = Math.floor(from); x < to; x++)
				layer[x] += density * (Math.min(to, x + 1) - Math.max(from, x));
		}
		return layers;
	}

	drawSleeps(pen, thread, bottom, height, alpha) {
		const filled = new Float32Array(this.trackWidth);

		this.measure(thread).forEach((layer, index) => {
			pen.fillStyle = this.colour(`--family-${index >> 1}`);
			pen.globalAlpha = alpha * (index & 1 ? IDLE_ALPHA : 1);
			layer.forEach((share, x) => {
				share = Math.min(share, 1 - filled[x]);
				filled[x] += share;
				if (share > 0)
					pen.fillRect(LABEL_WIDTH + x, bottom - filled[x] * height, 1, share * height);
			});
		});
	}

	drawLane(pen, thread, top) {
		const chosen = this.view.threads, height = LANE_HEIGHT - 4;
		const alpha = !chosen.size || chosen.has(thread) ? 1 : 0.3;
		const idWidth = pen.measureText(thread.id).width;

		pen.globalAlpha = alpha;
		pen.fillStyle = this.colour(chosen.has(thread) ? "--accent" : "--text");
		pen.fillText(thread.name, 0, top + LANE_HEIGHT / 2, LABEL_WIDTH - idWidth - 20);
		pen.fillStyle = this.colour("--faint");
		pen.fillText(thread.id, LABEL_WIDTH - idWidth - 10, top + LANE_HEIGHT / 2);
		pen.fillStyle = this.colour("--lane");
		pen.fillRect(this.xOf(thread.born), top + 2,
			this.xOf(thread.exit) - this.xOf(thread.born), height);
		this.drawSleeps(pen, thread, top + 2 + height, height, alpha);
	}

	drawRange(pen, height) {
		const left = this.xOf(this.view.range.start), right = this.xOf(this.view.range.end);

		pen.globalAlpha = 0.7;
		pen.fillStyle = this.colour("--panel");
		pen.fillRect(LABEL_WIDTH, 0, left - LABEL_WIDTH, height);
		pen.fillRect(right, 0, this.trackWidth, height);
		pen.globalAlpha = 1;
		pen.fillStyle = this.colour("--accent");
		pen.fillRect(left - 1, 0, 2, height);
		pen.fillRect(right - 1, 0, 2, height);
	}

	drawAxis() {
		const rough = run.window * TICK_SPACING / this.trackWidth;
		const power = 10 ** Math.floor(Math.log10(rough));
		const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
		const ticks = [];

		for (let time = 0; time < run.window - rough / 2; time += step) {
			const [value, unit] = formatTime(time).split(" ");
			const tick = element("span", time ? `${Number(value)} ${unit}` : "0");

			tick.style.left = `${this.xOf(time)}px`;
			ticks.push(tick);
		}
		byId("axis").replaceChildren(...ticks);
	}

	colour(name) {
		return this.style.getPropertyValue(name);
	}

	draw() {
		const height = Math.min(this.lanes.length, LANES_IN_SIGHT) * LANE_HEIGHT;
		const first = Math.floor(this.box.scrollTop / LANE_HEIGHT);
		const pen = this.canvas.getContext("2d");

		this.style = getComputedStyle(this.canvas);
		this.canvas.style.height = `${height}px`;
		this.canvas.width = this.box.clientWidth * devicePixelRatio;
		this.canvas.height = height * devicePixelRatio;
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = `12px ${this.colour("--mono")}`;
		pen.textBaseline = "middle";
		this.lanes.slice(first, first + LANES_IN_SIGHT + 1).forEach((thread, i) =>
			this.drawLane(pen, thread, (first + i) * LANE_HEIGHT - this.box.scrollTop));
		if (this.view.range)
			this.drawRange(pen, height);
		this.drawAxis();
	}
}
