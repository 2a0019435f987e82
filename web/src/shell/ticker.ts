// A worker. Browsers slow the timers of a hidden tab to one a minute, but not those of its workers.
const TICK_MS = 3000

// oxlint-disable-next-line unicorn/require-post-message-target-origin -- a worker's postMessage takes no origin
setInterval(() => postMessage(null), TICK_MS)
