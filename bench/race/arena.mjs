// One peer, one scratch HOME, one workspace, one mock server.
import { createHash } from 'node:crypto'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { diskBytes, measure } from './measure.mjs'
import { startServer } from './server.mjs'

export async function openArena(peer, { install, timeout, keep }) {
  const root = mkdtempSync(join(tmpdir(), 'race-'))
  const [home, work, tmp] = ['home', 'work', 'tmp'].map((name) => join(root, name))
  for (const dir of [home, work, tmp]) mkdirSync(dir)
  const server = await startServer(keep && join(root, 'request-'))
  const place = { url: server.url, home, work, install, bin: (name) => join(install, 'node_modules/.bin', name) }
  for (const [name, content] of Object.entries(peer.files?.(place) ?? {})) {
    const path = join(home, name)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content))
  }
  // Nothing is inherited from the caller's environment.
  const env = {
    PATH: `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`,
    HOME: home,
    TMPDIR: tmp,
    SHELL: '/bin/bash',
    LANG: 'C.UTF-8',
    NO_COLOR: '1',
    DO_NOT_TRACK: '1',
    ...peer.env?.(place),
  }
  let calls = 0
  const call = ([name, args]) => ({ id: `call_${++calls}`, name, args })

  return {
    peer,
    work,
    read: (path) => call(peer.read(path)),
    shell: (command) => call(peer.shell(command)),

    // Writes a 2 KiB file of 32 lines, distinct for each seed.
    file(name, seed = name) {
      const lines = Array.from({ length: 32 }, (_, n) =>
        createHash('sha256').update(`${seed}:${n}`).digest('hex').slice(1),
      )
      const path = join(work, `${name}.txt`)
      writeFileSync(path, lines.join('\n') + '\n')
      return { path, lines }
    },

    // Plays a script against the peer; throws unless all the work was done.
    async run(script, mode = 'launch') {
      const log = server.play(script, peer)
      const stored = () => [diskBytes(home, peer.store), diskBytes(home)]
      const before = stored()
      const prompt = mode === 'launch' ? 'Read the files and answer.' : 'Carry on.'
      const result = await measure(peer[mode](place, prompt), { cwd: work, env, logs: root, timeout })
      const [session, homeGrowth] = stored().map((bytes, n) => bytes - before[n])
      const progress = `${log.requests.length}/${script.length} requests`
      const problem =
        log.errors[0] ??
        (result.timedOut
          ? `timed out after ${timeout} s at ${progress}`
          : result.code !== 0
            ? `exit ${result.code} at ${progress}: ${result.stderr.slice(-400)}`
            : log.requests.length !== script.length
              ? `stopped at ${progress}: ${result.stderr.slice(-400)}`
              : !result.stdout.includes(script.at(-1).text.join(''))
                ? 'final answer not printed'
                : null)
      const gaps = log.requests.slice(1).map((request, n) => request.at - log.requests[n].end)
      if (problem) throw Object.assign(new Error(problem), { detail: { gaps, rss: result.rss } })
      return { ...result, ...log, gaps, session, homeGrowth, first: log.requests[0].at - result.start }
    },

    close() {
      server.close()
      if (keep) console.error(`kept ${root}`)
      else rmSync(root, { recursive: true, force: true })
    },
  }
}
