// SPDX-License-Identifier: GPL-2.0
// Waits on timers, on files and in JavaScript, for so many milliseconds.
const fs = require("fs");
const cell = new Int32Array(new SharedArrayBuffer(4));

function blockInScript() {
  Atomics.wait(cell, 0, 0, 1);
}

async function main(rounds) {
  while (rounds-- > 0) {
    await new Promise((resolve) => setTimeout(resolve, 1));
    await fs.promises.readFile(__filename);
    blockInScript();
  }
}

main(process.argv[2] / 2);
