// A path in a workspace is relative, and has one character for each of its bytes, since a name need not be UTF-8.

/** What says where a repository is, and how far a merge or a rebase has got. Its config and hooks are not among them. */
const GIT_STATE =
  /^\.git\/(HEAD|(ORIG|MERGE|REVERT|REBASE|CHERRY_PICK)_HEAD|MERGE_(MSG|MODE)|packed-refs|(refs|logs|rebase-merge|rebase-apply|sequencer)(\/.*)?)$/s

export const isInGitFolder = (path: string): boolean => path === '.git' || path.startsWith('.git/')

/** Whether a pack may name this path. It is asked when a pack is made, and again when one is applied. */
export function isPackable(path: string): boolean {
  if (path === '.git') return true
  const names = path.split('/').slice(GIT_STATE.test(path) ? 1 : 0)
  return names.every((name) => !/^(|\.|\.\.|\.git)$/i.test(name))
}

export const childPath = (parent: string, name: string): string => (parent === '' ? name : `${parent}/${name}`)

export const displayPath = (path: string): string => Buffer.from(path, 'latin1').toString()

/** The path for `node:fs`. */
export function locate(folder: string, path: string): string | Buffer {
  if (path === '') return folder
  if (!/[\x80-\xff]/.test(path)) return `${folder}/${path}`
  return Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(path, 'latin1')])
}
