// SPDX-License-Identifier: MIT
// Threads keep replacing records, and now and then run a program.
"use strict";
const { execFileSync } = require("child_process");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

function churn(seed) {
  const table = new Map();
  let sum = 0;
  for (let round = 0; round < 30; round++) {
    for (let i = 0; i < 30000; i++) {
      seed = (seed * 48271) % 2147483647;
      const old = table.get(seed % 200000);
      if (old) sum = (sum * 31 + old.name.length + old.parts[2] + old.bytes[3]) % 1000000007;
      table.set(seed % 200000, { name: `n${seed}`, parts: [i, round, seed % 999], bytes: Buffer.alloc(24, i) });
    }
    sum += Number(execFileSync("expr", [`${sum}`, "%", "97", "+", "1"]));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  }
  return sum;
}

if (isMainThread) {
  const start = (seed) => new Promise((done) => new Worker(__filename, { workerData: seed }).on("message", done));
  Promise.all([start(1), start(2)]).then((sums) => console.log(sums));
} else {
  parentPort.postMessage(churn(workerData));
}
