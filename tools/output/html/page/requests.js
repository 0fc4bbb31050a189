// SPDX-License-Identifier: GPL-2.0
// The listeners and their requests, as requests_data.c writes them, and sums over some of them.
// A listener's buckets count every request. Only a sample of the requests was traced step by step.

/* global baseline, data, run */
/* exported bucketsIn, listeners, PART_CALL, PART_QUEUE, PART_SLEEP, PART_UNATTRIBUTED,
   partsOfSample, requests, requestsIn, slowThreshold, sumBuckets */

// enum part_kind
const PART_QUEUE = 0, PART_CALL = 3, PART_SLEEP = 4, PART_UNATTRIBUTED = 5;
const REQUEST_FIGURES = 5, STEP_FIELDS = 11;
// If no request is far slower than the median, this share of them count as the slow ones.
const SLOW_SHARE = 0.1;
// From the middle of a bucket to a latency between it and the bucket before.
const BUCKET_FLOOR = 0.996;

const listeners = baseline ? [] : data.listeners.map(readListener);
const requests = baseline ? [] : data.requests.map(readRequest);

for (const listener of listeners)
	listener.requests.sort((a, b) => b.time - a.time);

// A bucket is the requests of about one latency that ended in one column of time.
function readListener(listener, index) {
	const buckets = listener.columns.flatMap((fields, column) => Array.from({ length: fields.length / 2 },
		(_, i) => ({ start: column * listener.grain, time: fields[2 * i], count: fields[2 * i + 1] })));

	// Its requests are the slowest first.
	return { ...listener, index, buckets, requests: [] };
}

function readRequest(fields, index) {
	const [place, start, time, weight, unfinished] = fields;
	const request = {
		index, start, time, weight, unfinished,
		end: start + time,
		listener: listeners[place],
		get steps() {
			return this.read ??= readSteps(fields, start);
		},
	};

	request.listener.requests.push(request);
	return request;
}

function readSteps(fields, origin) {
	const steps = [];

	for (let i = REQUEST_FIGURES; i < fields.length; i += STEP_FIELDS) {
		const [activity, thread, count, from, length, time,
			awaitedTime, awaitedThread, awaitedActivity, hasOthers, callee] = fields.slice(i, i + STEP_FIELDS);

		steps.push({
			count, time,
			activity: data.activities[activity],
			thread: run.threads[thread],
			start: origin + from,
			end: origin + from + length,
			// Its time lies somewhere between its start and its end, and does not fill them.
			isSum: time + 1 < length,
			awaited: awaitedTime ? {
				hasOthers,
				time: awaitedTime,
				thread: run.threads[awaitedThread],
				activity: data.activities[awaitedActivity],
			} : null,
			callee: requests[callee],
		});
	}
	return steps;
}

// A choice has requests from a least latency, below a limit, that ended in a range. Each is optional.
// The range takes in the whole of each column that it touches.
function choiceHas(listener, { least = 0, limit = Infinity, range }, time, end) {
	const grain = listener.grain || 1, column = Math.floor(end / grain) * grain;

	return time >= least && time < limit && (!range || (column + grain > range.start && column < range.end));
}

function bucketsIn(listener, choice) {
	return listener.buckets.filter(bucket => choiceHas(listener, choice, bucket.time, bucket.start));
}

// One that is still open counts as ending with the run.
function requestsIn(listener, choice) {
	return listener.requests.filter(request =>
		choiceHas(listener, choice, request.time, Math.min(request.end, run.window - 1)));
}

function sumBuckets(buckets) {
	const count = buckets.reduce((sum, bucket) => sum + bucket.count, 0);

	return { count, mean: count && buckets.reduce((sum, bucket) => sum + bucket.count * bucket.time, 0) / count };
}

function slowThreshold(listener) {
	let left = SLOW_SHARE * sumBuckets(listener.buckets).count;

	return listener.slowFrom || Math.floor(BUCKET_FLOOR *
		([...listener.buckets].sort((a, b) => b.time - a.time).find(bucket => (left -= bucket.count) <= 0)?.time ?? 0));
}

// Each request counts by the time that it stands for, since long ones are more often traced.
function partsOfSample(sample) {
	const whole = sample.reduce((sum, request) => sum + request.weight, 0), parts = new Map();

	for (const request of sample) {
		for (const { activity: { part }, time } of request.steps) {
			if (!parts.has(part.text))
				parts.set(part.text, { ...part, share: 0 });
			parts.get(part.text).share += request.weight / whole * time / request.time;
			parts.get(part.text).estimated ||= part.estimated;
		}
	}
	return [...parts.values()].sort((a, b) => b.share - a.share);
}
