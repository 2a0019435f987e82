import { homedir } from 'node:os'
import { resolve } from 'node:path'
import type { ToolExecution } from './tool.ts'

/** The absolute form of a path from the model, which may start at the workspace or at `~`. */
export function resolvePath(path: string, exec: ToolExecution): string {
  return resolve(
    exec.agent.session.cwd,
    path.replace(/^~(?=\/|$)/, () => homedir()),
  )
}
