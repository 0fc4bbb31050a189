// SPDX-License-Identifier: GPL-2.0
// A lane for each thread. Only the lanes in sight are drawn, on a canvas that
// stays put while its box scrolls.

/* global byId, data, element, formatInstant, formatTime, HARMFUL, hideTip, IDLE,
   nameSite, roundSteps, rows, run, showTip, siteOf, stalls, UNKNOWN */
/* exported Timeline */

const LANE_HEIGHT = 19;
const LANES_IN_SIGHT = 10;
const LABEL_WIDTH = 190;
// Of a narrow page.
const LABEL_SHARE = 0.3;
const SHORTEST_DRAG = 3;
const TICK_SPACING = 110;
const IDLE_ALPHA = 0.28;
const HARM_WEIGHT = 10;
const NARROWEST_MARK = 8;
// From this width on, a sleep has an edge that parts it from the next.
const NARROWEST_EDGED = 4;
const SHORTEST_SIGHT = 1000;
// Pixels of the wheel that double the time in sight.
const WHEEL_OCTAVE = 200;
const PAN_SHARE = 0.2;

// If they do not all fit, those of the stalls come first, and then those that waited to most harm.
function orderLanes() {
	const stalled = new Set(stalls.flatMap(stall => [...stall.causes, ...stall.parts.map(part => part.thread)]));
	const ranks = new Map();

	// A compiler may never sleep, and still be what a build waits for.
	for (const thread of run.threads.filter(thread => thread.process))
		ranks.set(thread, [0, 0, 0]);
	for (const row of rows) {
		const rank = ranks.get(row.thread) ?? [0, 0, 0];

		rank[row.verdict] += row.time;
		ranks.set(row.thread, rank);
	}
	const lanes = run.threads.filter(thread => ranks.has(thread) || stalled.has(thread));
	const busy = thread => ranks.get(thread)[HARMFUL] * HARM_WEIGHT + ranks.get(thread)[UNKNOWN];

	return lanes.length <= LANES_IN_SIGHT ? lanes :
		[...stalled, ...lanes.filter(thread => !stalled.has(thread)).sort((a, b) => busy(b) - busy(a))];
}

// The font has one width for all characters. A name's end says as much as its start: "worker-17".
function elide(pen, text, width) {
	const room = Math.max(Math.floor(width / pen.measureText("m").width), 3), head = Math.floor((room - 1) / 2);

	return text.length <= room ? text : `${text.slice(0, head)}…${text.slice(head + 1 - room)}`;
}

class Timeline {
	// It has change() set the view's range, threads, sight and sleep.
	constructor(view, change, showStall) {
		const axis = byId("axis");

		this.view = view;
		this.change = change;
		this.lanes = orderLanes();
		// The lane that the keys act on.
		this.cursor = 0;
		// The processes whose names match the search.
		this.found = new Set();
		this.box = byId("lanes");
		this.canvas = byId("timeline");
		byId("lanes-height").style.height = `${this.lanes.length * LANE_HEIGHT}px`;
		for (const type of ["scroll", "focus", "blur"])
			this.box.addEventListener(type, () => this.draw());
		this.canvas.addEventListener("pointerdown", event => this.press(event));
		this.canvas.addEventListener("pointermove", event => this.slide(event));
		this.canvas.addEventListener("pointerup", event => this.release(event));
		this.canvas.addEventListener("pointercancel", () => this.anchor = this.dragged = null);
		this.canvas.addEventListener("pointerleave", hideTip);
		for (const target of [this.canvas, axis])
			target.addEventListener("wheel", event => this.turn(event), { passive: false });
		axis.addEventListener("pointerdown", event => {
			this.grip = this.timeAt(this.xIn(event));
			axis.setPointerCapture(event.pointerId);
		});
		axis.addEventListener("pointermove", event => axis.hasPointerCapture(event.pointerId) &&
			this.pan(this.grip - this.timeAt(this.xIn(event))));
		byId("marks").addEventListener("click", ({ target }) => target.stall && showStall(target.stall));
	}

	get sight() {
		return this.view.sight ?? { start: 0, end: run.window };
	}

	get length() {
		return this.sight.end - this.sight.start;
	}

	xIn(event) {
		return event.clientX - this.box.getBoundingClientRect().left;
	}

	timeAt(x) {
		return this.sight.start + (x - this.labelWidth) / this.trackWidth * this.length;
	}

	// Within the track.
	xOf(time) {
		return this.labelWidth + Math.min(Math.max((time - this.sight.start) / this.length, 0), 1) * this.trackWidth;
	}

	// The nearest stretch of the window; null for all of it.
	sightOf(start, length) {
		length = Math.round(Math.max(length, SHORTEST_SIGHT));
		start = Math.round(Math.min(Math.max(start, 0), run.window - length));
		return length < run.window ? { start, end: start + length } : null;
	}

	fit({ start, end }, margin) {
		this.view.sight = this.sightOf(start - (end - start) * margin, (end - start) * (1 + 2 * margin));
	}

	showWhole() {
		this.change({ sight: null });
	}

	// By default about what is chosen, if that is in sight.
	zoom(factor, pivot) {
		const { start, end } = this.sight, chosen = this.view.sleep ?? this.view.range ?? this.sight;
		const middle = (chosen.start + chosen.end) / 2;

		pivot ??= middle > start && middle < end ? middle : (start + end) / 2;
		factor = Math.max(factor, SHORTEST_SIGHT / this.length);
		this.change({ sight: this.sightOf(pivot - (pivot - start) * factor, this.length * factor) }, "move");
	}

	pan(time) {
		this.change({ sight: this.sightOf(this.sight.start + time, this.length) }, "move");
	}

	// The wheel alone scrolls the lanes. A touchpad's pinch comes with Ctrl.
	turn(event) {
		const unit = event.deltaMode ? LANE_HEIGHT : 1;

		if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
			this.pan((event.deltaX || event.deltaY) * unit * this.length / this.trackWidth);
		else if (event.ctrlKey || event.metaKey || event.currentTarget !== this.canvas)
			this.zoom(2 ** (event.deltaY * unit / WHEEL_OCTAVE),
				this.timeAt(Math.max(this.xIn(event), this.labelWidth)));
		else
			return;
		event.preventDefault();
	}

	reveal(thread) {
		const top = (this.cursor = Math.max(this.lanes.indexOf(thread), 0)) * LANE_HEIGHT;

		this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, top + LANE_HEIGHT - this.box.clientHeight), top);
	}

	revealChosen() {
		this.reveal(this.view.sleep?.row.thread ?? [...this.view.threads][0]);
	}

	// A new search scrolls to the first lane that it finds.
	showFound(threads) {
		const first = this.lanes.find(thread => threads.has(thread));

		if (first && first !== this.lanes.find(thread => this.found.has(thread)))
			this.reveal(first);
		this.found = threads;
	}

	laneAt(event) {
		return Math.floor((event.offsetY + this.box.scrollTop) / LANE_HEIGHT);
	}

	// The one under the pointer; or else the one with most time within a pixel of it.
	spanAt(event) {
		const x = this.xIn(event), from = this.timeAt(x - 1), to = this.timeAt(x + 1);
		const near = this.lanes[this.laneAt(event)]?.spans.filter(span =>
			x >= this.labelWidth && span.start < to && span.end > from) ?? [];
		const overlap = span => Math.min(span.end, to) - Math.max(span.start, from);

		return near.sort((a, b) => a.isSum - b.isSum || overlap(b) - overlap(a))[0];
	}

	choose(thread, event) {
		const chosen = this.view.threads;
		const threads = new Set(event.shiftKey || event.ctrlKey || event.metaKey || chosen.has(thread) ? chosen : []);

		if (!threads.delete(thread))
			threads.add(thread);
		this.change({ threads });
	}

	// To the next sleep of the cursor's lane, or to the first in sight.
	step(direction) {
		const thread = this.lanes[this.cursor], { sleep } = this.view;
		const spans = thread.spans.sort((a, b) => a.start - b.start);
		const next = sleep?.row.thread === thread ? spans[spans.indexOf(sleep) + direction] :
			spans.find(span => span.end > this.sight.start) ?? spans.at(-1);

		if (!next)
			return;
		if (next.end <= this.sight.start || next.start >= this.sight.end)
			this.view.sight = this.sightOf(next.start - this.length / 2, this.length);
		this.change({ sleep: next }, "step");
	}

	// Gives whether it took the key.
	pressKey(event) {
		const toLane = step => {
			this.reveal(this.lanes[this.cursor + step] ?? this.lanes[this.cursor]);
			this.draw();
		};
		const action = {
			"ArrowLeft": () => this.pan(-PAN_SHARE * this.length),
			"ArrowRight": () => this.pan(PAN_SHARE * this.length),
			"ArrowUp": () => toLane(-1),
			"ArrowDown": () => toLane(1),
			"Enter": () => this.choose(this.lanes[this.cursor], event),
			",": () => this.step(-1),
			".": () => this.step(1),
		}[event.key];

		action?.();
		return !!action;
	}

	press(event) {
		if (event.button)
			return;
		this.anchor = this.xIn(event);
		this.canvas.setPointerCapture(event.pointerId);
	}

	slide(event) {
		if (!this.anchor)
			return this.hover(event);
		if (Math.abs(this.xIn(event) - this.anchor) < SHORTEST_DRAG && !this.dragged)
			return;
		const [start, end] = [this.anchor, this.xIn(event)].sort((a, b) => a - b).map(x =>
			Math.round(Math.min(Math.max(this.timeAt(x), this.sight.start), this.sight.end)));

		this.dragged = { start, end };
		hideTip();
		this.draw();
	}

	release(event) {
		const { anchor, dragged } = this, thread = this.lanes[this.laneAt(event)];
		const span = this.spanAt(event);

		this.anchor = this.dragged = null;
		if (dragged) {
			this.change({ range: dragged.start < dragged.end ? dragged : null });
		} else if (anchor && thread) {
			this.cursor = this.laneAt(event);
			if (span && !event.shiftKey && !event.ctrlKey && !event.metaKey)
				this.change({ sleep: span });
			else
				this.choose(thread, event);
		}
	}

	hover(event) {
		const thread = this.lanes[this.laneAt(event)], span = this.spanAt(event);

		if (!thread)
			return hideTip();
		showTip(event, `${thread.name} ${thread.id}`, span ? [
			nameSite(siteOf(span.row)),
			`${formatTime(span.time)} of ${data.waits[span.row.wait].name}, ` +
				`at ${formatInstant(span.start, this.length / this.trackWidth)}`,
		] : [thread.command ?? ""]);
	}

	// For each family, and again for its idle time: how full each pixel is.
	measure(thread) {
		const { start, end } = this.sight;
		const width = this.trackWidth, scale = width / this.length, layers = [];

		for (const span of thread.spans) {
			if (span.end <= start || span.start >= end)
				continue;
			const layer = layers[span.row.family * 2 + (span.row.verdict === IDLE)] ??=
				new Float32Array(width);
			const from = Math.max((span.start - start) * scale, 0);
			const density = span.time / (span.end - span.start);
			let to = (span.end - start) * scale;

			to = Math.min(!span.isSum && to - from >= NARROWEST_EDGED ? Math.round(to) - 1 : to, width);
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
					pen.fillRect(this.labelWidth + x, bottom - filled[x] * height, 1, share * height);
			});
		});
	}

	outline(pen, { start, end }, top, colour) {
		if (end <= this.sight.start || start >= this.sight.end)
			return;
		pen.globalAlpha = 1;
		pen.lineWidth = 2;
		pen.strokeStyle = this.colour(colour);
		pen.strokeRect(this.xOf(start), top + 2, Math.max(this.xOf(end) - this.xOf(start), 1), LANE_HEIGHT - 4);
	}

	drawLane(pen, thread, top) {
		const chosen = this.view.threads.size ? this.view.threads : this.found, height = LANE_HEIGHT - 4;
		const isLit = !chosen.size || chosen.has(thread);
		const id = this.labelWidth < LABEL_WIDTH ? "" : thread.id, idWidth = pen.measureText(id).width;

		pen.globalAlpha = 1;
		pen.fillStyle = this.colour("--lane");
		if (thread === this.lanes[this.cursor] && document.activeElement === this.box)
			pen.fillRect(0, top, this.labelWidth - 4, LANE_HEIGHT);
		pen.fillRect(this.xOf(thread.born), top + 2, this.xOf(thread.exit) - this.xOf(thread.born), height);
		pen.fillStyle = this.colour(chosen.has(thread) ? "--accent" : isLit ? "--text" : "--faint");
		pen.fillText(elide(pen, thread.name, this.labelWidth - idWidth - 14), 0, top + LANE_HEIGHT / 2);
		pen.fillStyle = this.colour("--faint");
		pen.fillText(id, this.labelWidth - idWidth - 10, top + LANE_HEIGHT / 2);
		this.drawSleeps(pen, thread, top + 2 + height, height, isLit ? 1 : 0.5);
		for (const part of thread.stalled)
			this.outline(pen, part, top, "--stall");
		if (this.view.sleep?.row.thread === thread)
			this.outline(pen, this.view.sleep, top, "--text");
	}

	drawRange(pen, { start, end }, height) {
		const left = this.xOf(start), right = this.xOf(end);

		pen.globalAlpha = 0.6;
		pen.fillStyle = this.colour("--panel");
		pen.fillRect(this.labelWidth, 0, left - this.labelWidth, height);
		pen.fillRect(right, 0, this.trackWidth, height);
		pen.globalAlpha = 1;
		pen.fillStyle = this.colour("--accent");
		for (const time of [start, end])
			if (time >= this.sight.start && time <= this.sight.end)
				pen.fillRect(this.xOf(time) - 1, 0, 2, height);
	}

	drawAxis() {
		const { times, step } = roundSteps(this.sight.start, this.sight.end,
			this.length * TICK_SPACING / this.trackWidth);

		byId("axis").replaceChildren(...times.map(time => {
			const tick = element("span", time ? formatInstant(time, step) : "0");

			tick.style.left = `${this.xOf(time)}px`;
			return tick;
		}));
	}

	// The longest come last, and so lie on top.
	drawMarks() {
		const right = this.labelWidth + this.trackWidth;

		byId("marks").style.height = stalls.length ? "12px" : "";
		byId("marks").replaceChildren(...stalls.filter(stall =>
			stall.end > this.sight.start && stall.start < this.sight.end).reverse().map(stall => {
			const mark = Object.assign(element("i", "", "mark"), { stall, title: stall.text });
			const width = Math.max(this.xOf(stall.end) - this.xOf(stall.start), NARROWEST_MARK);

			mark.style.left = `${Math.min(this.xOf(stall.start), right - width)}px`;
			mark.style.width = `${width}px`;
			return mark;
		}));
	}

	colour(name) {
		return this.style.getPropertyValue(name);
	}

	draw() {
		const height = Math.min(this.lanes.length, LANES_IN_SIGHT) * LANE_HEIGHT;
		const first = Math.floor(this.box.scrollTop / LANE_HEIGHT), width = this.box.clientWidth;
		const pen = this.canvas.getContext("2d"), range = this.dragged ?? this.view.range;

		this.labelWidth = Math.min(LABEL_WIDTH, Math.round(width * LABEL_SHARE));
		this.trackWidth = Math.max(width - this.labelWidth, 1);
		this.style = getComputedStyle(this.canvas);
		this.canvas.style.height = `${height}px`;
		this.canvas.width = width * devicePixelRatio;
		this.canvas.height = height * devicePixelRatio;
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = `12px ${this.colour("--mono")}`;
		pen.textBaseline = "middle";
		this.lanes.slice(first, first + LANES_IN_SIGHT + 1).forEach((thread, i) =>
			this.drawLane(pen, thread, (first + i) * LANE_HEIGHT - this.box.scrollTop));
		if (range)
			this.drawRange(pen, range, height);
		this.drawAxis();
		this.drawMarks();
		byId("whole").disabled = byId("further").disabled = !this.view.sight;
	}
}
