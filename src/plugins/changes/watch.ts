import { relative, resolve } from 'node:path'
import { type Agent, rootOf, type ToolExecution, type ToolResult, withNote } from '../../core/index.ts'
import { absolutePath, isWithin, realPath } from '../../util/paths.ts'
import { type RawPath, toRaw } from '../../util/git.ts'
import { statIfThere } from '../../util/workspace-files.ts'
import { commandOf, startsJob, UNKNOWN_CHANGES } from './call.ts'
import { compare } from './compare.ts'
import { type FileState, readState } from './file-state.ts'
import type { ChangesConfig } from './index.ts'
import { summaryOf } from './summary.ts'
import { type Scan, Scanner } from './scanner.ts'

const scanners = new WeakMap<Agent, Scanner>()

function scanWorkspace(agent: Agent, { home, maxFiles }: ChangesConfig): Promise<Scan | undefined> {
  const root = rootOf(agent)
  const scanner = scanners.get(root) ?? new Scanner(root.session.cwd, home, maxFiles)
  scanners.set(root, scanner)
  return scanner.scan()
}

function scanPaths(paths: readonly string[], cwd: string): Scan {
  const files = new Map<RawPath, FileState>()
  const workspace = realPath(cwd)
  for (const path of paths.map((given) => realPath(absolutePath(given, cwd)))) {
    const location = Buffer.from(path)
    const stats = statIfThere(location)
    const name = isWithin(path, workspace) ? relative(workspace, path) : path
    if (stats?.isFile()) files.set(toRaw(name), readState(location, stats))
  }
  return { files, folders: new Map(), ignored: new Set() }
}

/** Runs a call that has side effects between two looks at the files, and adds the difference to its result. */
export async function watch(
  exec: ToolExecution,
  run: () => Promise<ToolResult>,
  config: ChangesConfig,
): Promise<ToolResult> {
  const { agent, access = [], signal } = exec
  const { cwd } = agent.session
  const isCommand = commandOf(exec) !== undefined
  const declared = isCommand ? [] : access.flatMap((one) => (one.kind === 'write' ? [one.path] : []))
  const scan = async (): Promise<Scan | undefined> =>
    declared.length > 0 ? scanPaths(declared, cwd) : scanWorkspace(agent, config)

  const before = startsJob(exec) ? undefined : await scan()
  signal.throwIfAborted()
  const result = await run()
  const after = before && (await scan())
  let isConcealed: ((path: string) => boolean) | undefined
  // A path that the call itself names is no secret.
  const isHidden = (path: string): boolean =>
    declared.length === 0 && (isConcealed ??= agent.ctx.tools.concealedFrom(exec))(resolve(cwd, path))
  const changes = before && after ? compare(before, after, isHidden) : UNKNOWN_CHANGES
  const line = isCommand ? summaryOf(changes) : undefined
  return {
    ...result,
    content: line ? withNote(result, line) : result.content,
    meta: { ...result.meta, changes },
  }
}
