// SPDX-License-Identifier: GPL-2.0
// The view, in the fragment of the page's address. Only what differs from the
// first sight is written, and what cannot be read is as at first sight.

/* global findings, hops, listeners, requests, run, spans */
/* exported Address */

// Browsers refuse more than about twenty changes of the history a second.
const SAVE_GAP_MS = 100;

const SWITCH = { write: value => +value, read: text => ({ 0: false, 1: true })[text] };
const STRETCH = {
	write: value => value ? `${value.start}-${value.end}` : "",
	read(text) {
		const [start, end] = text.split("-").map(Number);

		return start >= 0 && start < end && end <= run.window ? { start, end } : null;
	},
};

function pick(table, text) {
	return text.split(".").filter(word => /^\d+$/.test(word)).map(index => table[index]).filter(Boolean);
}

const NUMBER = { write: value => value ?? "", read: text => /^\d+$/.test(text) ? Number(text) : null };
const PATH = { write: path => path.map(hop => hop.index).join("."), read: text => pick(hops, text) };

function oneOf(table) {
	return { write: item => item?.index ?? "", read: text => pick(table, text)[0] };
}

const MEMBERS = {
	invert: SWITCH, compact: SWITCH, kernel: SWITCH, wakers: SWITCH, idle: SWITCH, dark: SWITCH,
	own: SWITCH, tasks: SWITCH,
	range: STRETCH,
	sight: STRETCH,
	threads: {
		write: value => [...value].map(thread => run.threads.indexOf(thread)).join("."),
		read: text => new Set(pick(run.threads, text)),
	},
	sleep: oneOf(spans),
	zoom: PATH,
	within: PATH,
	finding: oneOf(findings),
	listener: oneOf(listeners),
	least: NUMBER,
	request: oneOf(requests),
	step: NUMBER,
	search: { write: text => text, read: text => text },
};

class Address {
	constructor(view) {
		this.view = view;
		this.first = { ...view };
	}

	load() {
		const given = new URLSearchParams(location.hash.slice(1));

		clearTimeout(this.timer);
		this.timer = this.gesture = null;
		for (const [name, { read }] of Object.entries(MEMBERS))
			this.view[name] = (given.has(name) ? read(given.get(name)) : null) ?? this.first[name];
		this.fragment = this.written = this.describe();
	}

	describe() {
		return `#${new URLSearchParams(Object.entries(MEMBERS)
			.filter(([name, { write }]) => write(this.view[name]) !== write(this.first[name]))
			.map(([name, { write }]) => [name, write(this.view[name])]))}`;
	}

	// The later changes of a gesture take the place of its first.
	save(gesture) {
		const fragment = this.describe();

		if (fragment === this.fragment)
			return;
		if (gesture && gesture === this.gesture) {
			this.fragment = fragment;
			this.timer ??= setTimeout(() => this.flush(), SAVE_GAP_MS);
			return;
		}
		this.flush();
		this.gesture = gesture;
		history.pushState(null, "", this.fragment = this.written = fragment);
	}

	// The next change is a new step for Back, even if it is of the same gesture.
	endGesture() {
		this.flush();
		this.gesture = null;
	}

	flush() {
		clearTimeout(this.timer);
		this.timer = null;
		if (this.written !== this.fragment)
			history.replaceState(null, "", this.written = this.fragment);
	}
}
