// The repository that a new session works on, as a person names it.
import { existsSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { isAbsolute } from 'node:path'
import { ReinsError } from 'reins'
import { hideCredentials } from 'reins/batch'
import { localCommit, shipCommits } from '../workspace/shipping.ts'
import type { Queryable } from '../database/orders-schema.ts'
import { refuseCredentials } from '../orders/secrets.ts'
import type { SessionSpec } from '../orders/specs.ts'

const MAX_LENGTH = 4096
/** `scheme://…`, or `host:path` as for scp. */
const URL_LIKE = /^(?:[a-z][a-z+]*:\/\/|[\w.@][\w.@-]*:(?!:))/i

/** Splits `REPO#REF`. A folder whose name has a `#` is taken whole. */
export function parseSource(given: string): Pick<SessionSpec, 'repo' | 'ref'> {
  if (given.length > MAX_LENGTH || /\p{Cc}/u.test(given))
    throw new ReinsError('USAGE', `a repository's name has up to ${MAX_LENGTH} characters, and no control character`)
  const text = given.replace(/^~(?=\/|#|$)/, () => homedir())
  const at = existsSync(text) ? -1 : text.lastIndexOf('#')
  const [repo, ref] = at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)]
  if (!isAbsolute(repo) && !URL_LIKE.test(repo))
    throw new ReinsError(
      'USAGE',
      `a repository is an absolute path or a git URL, which "${hideCredentials(repo)}" is not`,
    )
  refuseCredentials('the repository', text)
  if (ref === '' || ref?.startsWith('-')) throw new ReinsError('USAGE', `"${ref}" is not a branch, a tag or a commit`)
  return { repo, ref }
}

/** Sends a repository of this machine to the workers. They fetch any other themselves. */
export async function prepareSource(db: Queryable, given: string): Promise<Pick<SessionSpec, 'repo' | 'ref'>> {
  const source = parseSource(given)
  if (!isAbsolute(source.repo) || !existsSync(source.repo)) return source
  const repo = realpathSync(source.repo)
  const commit = await localCommit(repo, source.ref)
  if (commit === undefined)
    throw new ReinsError(
      'NO_REPOSITORY',
      `${repo} is not the top of a git repository with the commit ${source.ref ?? 'HEAD'}, which a session on a fleet would start from`,
    )
  await shipCommits(db, repo, [commit])
  return { repo, ref: commit }
}
