// SPDX-License-Identifier: MIT
// Workers fill buffers and give them to the main thread, which compresses them on the thread pool.
'use strict';

const { execFileSync } = require('child_process');
const { createHash } = require('crypto');
const { once } = require('events');
const { promisify } = require('util');
const { Worker, isMainThread, parentPort, workerData } = require('worker_threads');
const zlib = require('zlib');

function show(label, data) {
	console.log(label, data.length, createHash('sha256').update(data).digest('hex'));
}

// Most of each buffer keeps the zeros that calloc gave it.
function makeBuffers(seed) {
	return Array.from({ length: 600 }, (_, number) => {
		const words = new Uint32Array(1 + ((number * 7919 + seed) % (number % 10 ? 4000 : 150000)));

		for (let at = 0; at < words.length; at += 61)
			words[at] = at * seed + number;
		return words.buffer;
	});
}

async function receive(seed) {
	const [buffers] = await once(new Worker(__filename, { workerData: seed }), 'message');
	const whole = Buffer.concat(buffers.map((buffer) => Buffer.from(buffer)));

	return promisify(zlib.gunzip)(await promisify(zlib.gzip)(whole, { level: 1 }));
}

async function main() {
	const results = await Promise.all([1, 2, 3].map(receive));
	const records = Array.from({ length: 100000 }, (_, id) => ({ id, name: `name-${id * 31}` }));

	results.forEach((result, index) => show(`worker ${index}`, result));
	show('json', JSON.stringify(JSON.parse(JSON.stringify(records))));
	show('piped', execFileSync('cat', { input: results[0], maxBuffer: Infinity }));
}

if (isMainThread) {
	main().catch((error) => {
		console.error(error);
		process.exit(1);
	});
} else {
	const buffers = makeBuffers(workerData);

	parentPort.postMessage(buffers, buffers);
}
