// From what a person asks to have reviewed, to the two states of the files to compare.
import { ReinsError } from '../../util/errors.ts'
import { oneLine } from '../../util/text.ts'
import type { Repository } from './repository.ts'

export interface ReviewRequest {
  readonly kind: 'uncommitted' | 'commit' | 'branch'
  /** The commit, or the base of the branch. */
  readonly ref?: string
  readonly focus: string
}

export interface Target {
  readonly title: string
  /** The id of a commit, or of the empty tree. */
  readonly from: string
  /** The id of a commit. Without it, the files on disk. */
  readonly to?: string
  /** What the author says of the change. */
  readonly messages?: string
}

const USUAL_BASES = ['main', 'master', 'trunk', 'develop']
const MAX_MESSAGES = 50

/** A ref follows its keyword. All that comes after it, or after `--`, is the focus. */
export function parseRequest(text: string): ReviewRequest {
  const pattern = /^(?:(?:--)?(commit|branch|base)(?:[\s=]+(?!--(?:\s|$))(\S+))?(?:\s+|$))?(--(?:\s+|$))?([^]*)$/
  const [, keyword, ref, dashes, focus = ''] = pattern.exec(text.trim()) ?? []
  if (!dashes && focus.startsWith('-'))
    throw new ReinsError(
      'USAGE',
      `a review has no option ${oneLine(focus, 40)}. It takes commit [REF] or branch [BASE]`,
    )
  return { kind: keyword === 'commit' ? 'commit' : keyword ? 'branch' : 'uncommitted', ref, focus }
}

async function requireCommit(repository: Repository, ref: string): Promise<string> {
  const id = await repository.commitOf(ref)
  if (id) return id
  const problem = ref === 'HEAD' ? 'this branch has no commit yet' : `"${oneLine(ref, 80)}" names no commit or branch`
  throw new ReinsError('USAGE', problem)
}

async function commitTarget(repository: Repository, ref: string): Promise<Target> {
  const to = await requireCommit(repository, ref)
  const { parents, message } = await repository.readCommit(to)
  const [parent] = parents
  if (parent && !(await repository.commitOf(parent)))
    throw new ReinsError('USAGE', `this clone lacks the parent of ${ref}. Get it with: git fetch --deepen=1`)
  const subject = oneLine(message.split('\n', 1)[0] ?? '', 60)
  const title = `commit ${to.slice(0, 8)} "${subject}"${parents.length > 1 ? ', against its first parent' : ''}`
  return { title, from: parent ?? (await repository.emptyTree()), to, messages: message }
}

/** A remote's own word comes first, and a remote's branch before the local one, which may be out of date. */
async function defaultBranch(repository: Repository): Promise<string> {
  const heads = await repository.line('for-each-ref', '--format=%(symref:short)', 'refs/remotes/*/HEAD')
  const stated = heads.split('\n').filter(Boolean)
  const names = [...USUAL_BASES, await repository.line('config', 'init.defaultBranch')].filter(Boolean)
  const candidates = [
    ...stated.filter((name) => name.startsWith('origin/')),
    ...stated,
    ...names.flatMap((name) => [`origin/${name}`, name]),
  ]
  for (const name of candidates) if (await repository.commitOf(name)) return name
  throw new ReinsError('USAGE', `no default branch was found, such as ${USUAL_BASES.join(' or ')}. Name the base`)
}

async function branchTarget(repository: Repository, given: string | undefined): Promise<Target> {
  const to = await requireCommit(repository, 'HEAD')
  const base = given ?? (await defaultBranch(repository))
  const from = await repository.line('merge-base', await requireCommit(repository, base), to)
  if (!from)
    throw new ReinsError(
      'USAGE',
      `this branch shares no commit with ${base}. A shallow clone needs: git fetch --unshallow`,
    )
  const name = (await repository.line('symbolic-ref', '--quiet', '--short', 'HEAD')) || to.slice(0, 8)
  const messages = await repository.line('rev-list', `--max-count=${MAX_MESSAGES}`, '--oneline', `${from}..${to}`, '--')
  return { title: `${name} against ${base}`, from, to, messages }
}

export async function resolveTarget(repository: Repository, { kind, ref }: ReviewRequest): Promise<Target> {
  if (kind === 'commit') return commitTarget(repository, ref ?? 'HEAD')
  if (kind === 'branch') return branchTarget(repository, ref)
  const from = (await repository.commitOf('HEAD')) || (await repository.emptyTree())
  return { title: 'the uncommitted changes', from }
}
