// What front ends need of a patch in git's format.
import type { PatchedFile } from '../util/git-patch.ts'
import { printable } from '../util/printable.ts'

export { filesOfPatch, type PatchedFile } from '../util/git-patch.ts'

/** The paths to restore to take back one file's change. */
export const pathsOf = ({ path, oldPath }: PatchedFile): string[] => (oldPath === undefined ? [path] : [path, oldPath])

/** A file's name on one line, so that it can't pass for other lines of a list. */
export function showPath(path: string): string {
  return printable(path.replaceAll('\n', '\\n').replaceAll('\r', '\\r').replaceAll('\t', '\\t'))
}
