// Process and disk measurements (Linux: reads /proc).
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, lstatSync, openSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

const attempt = (action, fallback) => {
  try {
    return action()
  } catch {
    return fallback
  }
}
const proc = (path) => attempt(() => readFileSync(`/proc/${path}`, 'latin1'), '')
const children = (pid) =>
  attempt(() => readdirSync(`/proc/${pid}/task`), []).flatMap((task) =>
    proc(`${pid}/task/${task}/children`).split(' ').filter(Boolean),
  )
const descendants = (pid) => children(pid).flatMap((child) => [child, ...descendants(child)])

// A process that has forked and not yet exec'd would count its parent twice.
const programs = (root) =>
  descendants(root).filter((pid) => !(proc(`${pid}/stat`).split(') ').pop().split(' ')[6] & 0x40))

// KiB: the tree's summed PSS, in which a page that many processes share counts once.
export const treePss = (root) =>
  programs(root).reduce((sum, pid) => sum + Number(/^Pss:\s+(\d+)/m.exec(proc(`${pid}/smaps_rollup`))?.[1] ?? 0), 0)

// KiB: the larger of the tree's summed RSS and any one process's high-water mark.
function treeRss(root) {
  let sum = 0,
    highWater = 0
  for (const pid of programs(root)) {
    const status = proc(`${pid}/status`)
    sum += Number(/VmRSS:\s+(\d+)/.exec(status)?.[1] ?? 0)
    highWater = Math.max(highWater, Number(/VmHWM:\s+(\d+)/.exec(status)?.[1] ?? 0))
  }
  return Math.max(sum, highWater)
}

let running // process group of the peer being measured
export const stopPeer = () => running && attempt(() => process.kill(-running, 'SIGKILL'))

// Runs argv to its end. Bash's `times` gives the CPU of all reaped descendants.
export async function measure(argv, { cwd, env, logs, timeout, memory = treeRss, everyMs = 50 }) {
  const files = ['stdout', 'stderr', 'times'].map((name) => join(logs, name))
  const fds = files.map((file) => openSync(file, 'w'))
  const before = process.cpuUsage()
  const start = performance.now()
  const child = spawn('bash', ['-c', '"$@" 3>&-; s=$?; times >&3; exit $s', 'race', ...argv], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', ...fds],
  })
  running = child.pid
  let peak = 0,
    timedOut = false,
    sampler
  const sample = () => {
    peak = Math.max(peak, memory(child.pid))
    sampler = setTimeout(sample, performance.now() - start < 500 ? 10 : everyMs)
  }
  sampler = setTimeout(sample, 10)
  const limit = setTimeout(() => {
    timedOut = true
    stopPeer()
  }, timeout * 1000)
  const [code] = await once(child, 'exit')
  const wall = performance.now() - start
  const mock = process.cpuUsage(before)
  clearTimeout(sampler)
  clearTimeout(limit)
  stopPeer() // anything it left behind in its group
  running = undefined
  fds.forEach((fd) => closeSync(fd))
  const [stdout, stderr, times] = files.map((file) => readFileSync(file, 'utf8'))
  const cpu = [...times.matchAll(/(\d+)m([\d.]+)s/g)].slice(2).reduce((sum, m) => sum + m[1] * 60 + Number(m[2]), 0)
  return {
    start,
    wall,
    cpu,
    rss: peak / 1024,
    mockCpu: (mock.user + mock.system) / 1e6,
    code,
    timedOut,
    stdout,
    stderr,
  }
}

// Apparent bytes of regular files whose path matches; hard links count once.
export function diskBytes(dir, match = /./, seen = new Set()) {
  let total = 0
  for (const entry of attempt(() => readdirSync(dir, { withFileTypes: true }), [])) {
    const path = join(dir, entry.name)
    if (entry.isDirectory()) total += diskBytes(path, match, seen)
    else if (entry.isFile() && match.test(path)) {
      const { ino, size } = lstatSync(path)
      if (!seen.has(ino)) total += size
      seen.add(ino)
    }
  }
  return total
}

// Packages in a hoisted node_modules, nested copies included.
export function countPackages(modules) {
  return attempt(() => readdirSync(modules), [])
    .filter((name) => name[0] !== '.')
    .reduce(
      (sum, name) =>
        sum +
        (name[0] === '@' ? countPackages(join(modules, name)) : 1 + countPackages(join(modules, name, 'node_modules'))),
      0,
    )
}
