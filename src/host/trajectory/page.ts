import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import type { SessionStore } from '../../core/session/store.ts'
import { ReinsError } from '../../util/errors.ts'
import { packBodies } from './pack.ts'
import { TrajectoryReader } from './reader.ts'
import type { Exported } from '../../protocol/trajectory.ts'

/** The page holds each text twice, and a browser's longest string has 512 MiB. */
const MAX_LOG_MIB = 200

/** The build puts these beside the bundle. */
const asset = (name: string): string => readFileSync(new URL(`export/${name}`, import.meta.url), 'utf8')

const hashSource = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`

/** With no `<`, nothing in it can end its element; with no C1 controls, it is harmless to a terminal too. */
function inertJson(value: unknown): string {
  return JSON.stringify(value).replaceAll(/[<\u007F-\u009F]/g, (found) => `\\u00${found.charCodeAt(0).toString(16)}`)
}

/** A subagent whose log is gone is left out, and the page says so. */
async function readWithSubagents(store: SessionStore, rootId: string): Promise<{ data: Exported; damage?: string }> {
  const ids = new Set([rootId])
  let bytes = 0
  let damage: string | undefined

  async function read(id: string): Promise<Exported> {
    bytes += (await store.info(id))?.bytes ?? 0
    if (bytes > MAX_LOG_MIB * 2 ** 20) {
      const subject = id === rootId ? 'this log has' : "this log and its subagents' have"
      throw new ReinsError('USAGE', `${subject} over ${MAX_LOG_MIB} MiB, which is too much for one page; use reins web`)
    }
    const reader = new TrajectoryReader(store, id)
    await reader.catchUp()
    damage ??= reader.damage
    // A file is never live, whatever its session was doing.
    const trajectory = { ...reader.trajectory(), isRunning: false }
    for (const { subagents = [] } of [trajectory, ...trajectory.steps]) for (const run of subagents) ids.add(run.id)
    return { trajectory, contents: reader.contents, bodies: packBodies(reader.contents) }
  }

  const root = await read(rootId)
  const subagents: Exported[] = []
  // The set grows as the loop reads.
  for (const id of ids) if (id !== rootId && (await store.info(id))) subagents.push(await read(id))
  return { data: { ...root, subagents }, damage }
}

/** The trajectory view as one file that needs no other, and the first damage that it had to pass over. */
export async function trajectoryPage(store: SessionStore, id: string): Promise<{ html: string; damage?: string }> {
  const { data, damage } = await readWithSubagents(store, id)
  const [script, style] = [asset('trajectory.js'), asset('trajectory.css')]
  const policy = `default-src 'none'; script-src ${hashSource(script)}; style-src ${hashSource(style)}; base-uri 'none'; form-action 'none'`
  const html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>reins</title>
<style>${style}</style>
</head>
<body>
<div id="root"></div>
<script type="application/json" id="session">${inertJson(data)}</script>
<script>${script}</script>
</body>
</html>
`
  return { html, damage }
}
