// SPDX-License-Identifier: GPL-2.0
// Blocks the loop in three ways, each until a byte of input, and prints the functions
// of each one's own stack. With an argument, two callers take turns that often while
// the heap churns.
"use strict";
const childProcess = require("child_process");
const fs = require("fs");
const { Worker } = require("worker_threads");

const cell = new Int32Array(new SharedArrayBuffer(4));

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (error, sites) =>
	sites.map((site) => site.getFunctionName() || "<anonymous>");

function tell() {
	fs.writeSync(1, JSON.stringify(new Error().stack.slice(1).reverse()) + "\n");
}

function onAtomics(first, second) {
	const captured = () => first + second;

	tell();
	Atomics.wait(cell, 0, 0);
	return captured;
}

class Shell {
	onChild() {
		tell();
		childProcess.execFileSync("head", ["-c1"], { stdio: [0, "ignore", 2] });
	}
}

const onFile = () => {
	tell();
	fs.readSync(0, Buffer.alloc(1));
};

function alternate(count) {
	let garbage = [];

	for (let i = 0; i < count; i++) {
		const name = i % 2 ? "byOdd" : "byEven";
		const caller = new Function("wait", `return function ${name}() { wait(); } // ${i}`);

		garbage = i % 200 ? garbage : [];
		garbage.push(new Array(2000).fill(i));
		caller(i % 2 ? odd : even)();
	}
}

function odd() {
	Atomics.wait(cell, 0, 0, 1);
}

function even() {
	Atomics.wait(cell, 0, 0, 1);
}

function main() {
	new Worker(`const cell = require("worker_threads").workerData;
		require("fs").readSync(0, Buffer.alloc(1));
		Atomics.store(cell, 0, 1);
		Atomics.notify(cell, 0);`, { eval: true, workerData: cell });
	onAtomics(1, 2);
	new Shell().onChild();
	onFile();
}

if (process.argv[2])
	alternate(Number(process.argv[2]));
else
	setTimeout(main);
