import { ReinsError } from '../kernel/errors.ts'
import { absolutePath } from '../kernel/paths.ts'
import type { Access, ToolExecution } from './tool.ts'

/** The absolute form of a path from the model. */
export function resolvePath(path: string, exec: ToolExecution): string {
  if (/^\$\{?(TMPDIR|HOME|PWD)\b/.test(path)) {
    throw new ReinsError('BAD_PATH', 'variables work only in bash. Get the real path there, with echo.')
  }
  return absolutePath(path, exec.agent.session.cwd)
}

/** `access` for a tool whose `file_path` is all that it touches. */
export function accessToFile(kind: 'read' | 'write'): (args: { file_path: string }) => Access[] {
  return ({ file_path }) => [{ kind, path: file_path }]
}
