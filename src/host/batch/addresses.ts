// What a task may name as its repository and its ref. Both end up in git's arguments.
import { existsSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { repositoryOf } from '../../util/paths.ts'
import { REDACTED } from '../../util/secrets.ts'

/** Any other transport is a program that git would run. */
export const PROTOCOLS = ['https', 'http', 'ssh', 'git', 'file']

/** As for git, a colon before the first slash makes a URL, such as `git@host:path`. */
export const isUrl = (repo: string): boolean => /^[^/]*:/.test(repo)

/** Blanks the user and the password of each URL in a text. A token often stands in the place of the user. */
export function hideCredentials(text: string): string {
  return text.replaceAll(/\b([a-z][a-z\d+]{0,20}:\/\/)[^\s/]+@/gi, `$1${REDACTED}@`)
}

function problemWithUrl(url: string): string | undefined {
  if (/^[^/[]*::/.test(url)) return 'names a transport that runs a command'
  if (/^[a-z]:\\/i.test(url)) return 'is a Windows path'
  const [, protocol, rest = url] = /^([^/:]*):\/\/(.*)$/.exec(url) ?? []
  if (protocol !== undefined && !PROTOCOLS.includes(protocol))
    return `has a protocol that is none of ${PROTOCOLS.join(', ')}`
  if (protocol?.startsWith('http') && !URL.canParse(url))
    return 'is not a valid URL. In a password, write each sign as its %-escape'
  const [host = ''] = rest.split('/')
  if (/(^|[@[:])(-|%2d)/i.test(protocol?.startsWith('http') ? host.replace(/^.*@/, '') : host))
    return 'has a part that starts with "-", like an option'
  return protocol !== 'file' && /^(:|$)/.test(host) ? 'has no host' : undefined
}

/** What is wrong with how a repository is written, as the end of a sentence about it. */
export function problemWithRepo(repo: string): string | undefined {
  if (repo.startsWith('-')) return 'starts with "-", like an option'
  if (/\p{Cc}/u.test(repo)) return 'has a control character'
  return isUrl(repo) ? problemWithUrl(repo) : undefined
}

/** The same for a path, if it is not the top of a repository on this machine. */
export function problemWithFolder(path: string): string | undefined {
  if (!existsSync(path)) return `does not exist: ${path}`
  if (!statSync(path).isDirectory()) return `is not a folder: ${path}`
  const has = (name: string): boolean => existsSync(join(path, name))
  if (has('.git') || (has('HEAD') && has('objects'))) return undefined
  const top = repositoryOf(path)
  return `is not a git repository: ${path}${top ? `. It lies inside one, ${top}` : ''}`
}

export function problemWithRef(ref: string): string | undefined {
  if (ref.startsWith('-')) return 'starts with "-", like an option'
  return /^[+^]|[\s\p{Cc}:*?[\\]|\.\./u.test(ref) ? 'is not the name of a branch, a tag or a commit' : undefined
}
