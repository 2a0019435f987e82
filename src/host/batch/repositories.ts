import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { namesIn, readJsonIfSound, writePrivateJson } from '../../util/files.ts'
import { askRepository, git } from '../../util/git.ts'
import { runProgram } from '../../util/run-program.ts'
import { oneLine } from '../../util/text.ts'
import { hideCredentials, isUrl, problemWithFolder, problemWithRef, problemWithRepo, PROTOCOLS } from './addresses.ts'
import { gitConfig, NO_CONFIG, removeFolder, uniqueName, usesSha256, writeGitFolder } from './git-folder.ts'

/** The commit that a task starts from, and where its objects are. */
export interface Base {
  readonly commit: string
  /** @internal A bare repository in the cache, which no agent can write to. */
  readonly mirror: string
  /** @internal The tags in its history, as the lines of `packed-refs`. Builds take their version from those. */
  readonly tags: string
}

export interface PinOptions {
  /** Pins of one scope stay as they are, and another scope looks at the repository anew. Use the batch's id. */
  readonly scope?: string
  readonly signal?: AbortSignal
}

interface Source {
  readonly repo: string
  readonly ref: string
  /** This repository's folder in the cache. */
  readonly folder: string
  readonly mirror: string
  readonly scope: string
  readonly signal: AbortSignal
}

const FETCH_TIMEOUT_SECONDS = 3600
/** For so long the tasks of a URL that can't be cloned share that failure, and don't each wait for their own. */
const FAILURE_MS = 10_000
const MIRROR_SETTINGS = '\tbare = true\n'
const FETCH_SETTINGS = [
  'core.hooksPath=/dev/null',
  'gc.auto=0',
  'maintenance.auto=false',
  // One pack is quicker to copy than loose objects are.
  'fetch.unpackLimit=1',
  'http.lowSpeedLimit=1',
  'http.lowSpeedTime=120',
].flatMap((setting) => ['-c', setting])
/** Set inside a git hook, where they would point git at the person's repository. */
const REPOSITORY_VARIABLE = /^GIT_(\w*DIR|WORK_TREE|INDEX_FILE|\w*OBJECT_DIRECTOR\w+|NAMESPACE|SHALLOW_FILE)$/

const hashOf = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 24)
const looksLikeCommit = (ref: string): boolean => /^[\da-f]{7,64}$/.test(ref)
const noSuchRef = ({ repo, ref }: Source): ReinsError =>
  new ReinsError('NO_SUCH_REF', `${hideCredentials(repo)} has no commit ${ref === 'HEAD' ? 'at HEAD' : `"${ref}"`}`)

/** Runs git with the person's configuration and credentials, but no way to ask them for more. It dies with reins. */
async function transfer({ repo, folder, signal }: Source, args: readonly string[]): Promise<void> {
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLE.test(name))),
    LC_ALL: 'C',
    GIT_ALLOW_PROTOCOL: PROTOCOLS.join(':'),
    GIT_DEFAULT_REF_FORMAT: 'files',
    GIT_TERMINAL_PROMPT: '0',
    GIT_ASKPASS: '',
    SSH_ASKPASS_REQUIRE: 'never',
    GCM_INTERACTIVE: 'false',
  }
  const argv = ['git', ...FETCH_SETTINGS, ...args]
  const exit = await runProgram({ argv, cwd: folder, env, stdin: '', timeoutSeconds: FETCH_TIMEOUT_SECONDS, signal })
  signal.throwIfAborted()
  if ('code' in exit && exit.code === 0) return
  const why = 'code' in exit ? oneLine(hideCredentials(exit.stderr), 500) : `git ${exit.failure}`
  throw new ReinsError('FETCH_FAILED', `can't fetch ${hideCredentials(repo)}: ${why}`)
}

function fetchInto(source: Source, refspecs: readonly string[]): Promise<void> {
  const options = ['--quiet', '--update-shallow', '--no-recurse-submodules', '--no-write-fetch-head']
  // A fetch that was killed leaves this. Its refs have names of their own, so their locks are in nobody's way.
  rmSync(join(source.mirror, 'shallow.lock'), { force: true })
  return transfer(source, ['--git-dir', source.mirror, 'fetch', ...options, '--', source.repo, ...refspecs])
}

const askMirror = ({ mirror }: Source, args: readonly string[]): Promise<string> =>
  git(args, { cwd: mirror, env: { ...NO_CONFIG, GIT_DIR: mirror } })

async function commitOf(ref: string, ask: (args: readonly string[]) => Promise<string>): Promise<string | undefined> {
  try {
    return (await ask(['rev-parse', '--quiet', '--verify', '--end-of-options', `${ref}^{commit}`])).trim()
  } catch (error) {
    if (codeOf(error) === 'GIT_SAID_NO') return undefined
    throw error
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return codeOf(error) !== 'ESRCH'
  }
}

/** The mirror appears whole or not at all, also when two processes make it at once. */
async function createMirror({ folder, mirror }: Source, fill: (draft: string) => unknown): Promise<void> {
  for (const name of namesIn(folder)) {
    const pid = /^draft-(\d+)-/.exec(name)?.[1]
    if (pid && !isRunning(Number(pid))) await removeFolder(join(folder, name))
  }
  const draft = join(folder, uniqueName('draft'))
  try {
    await fill(draft)
    if (!existsSync(mirror)) renameSync(draft, mirror)
  } finally {
    await removeFolder(draft)
  }
}

/** The ref means what it does in the person's repository, from which only that commit's history is copied. */
async function fetchFromFolder(source: Source): Promise<string> {
  const { repo, ref, mirror } = source
  const problem = problemWithFolder(repo)
  if (problem) throw new ReinsError('NO_REPOSITORY', `the repository ${problem}`)
  const ask = (args: readonly string[]): Promise<string> => askRepository(args, { cwd: repo })
  const commit = (await commitOf(ref, ask)) ?? (await commitOf(`refs/remotes/origin/${ref}`, ask))
  if (!commit) throw noSuchRef(source)
  const files = { HEAD: 'ref: refs/heads/main\n', config: gitConfig(usesSha256(commit), MIRROR_SETTINGS) }
  if (!existsSync(mirror)) await createMirror(source, (draft) => writeGitFolder(draft, files))
  await fetchInto(source, [`${commit}:refs/${uniqueName('pins/pin')}`])
  return commit
}

function clone(source: Source): Promise<void> {
  return createMirror(source, async (draft) => {
    await transfer(source, ['clone', '--quiet', '--bare', '--template=', '--', source.repo, draft])
    // Git has noted the URL there, with any password.
    const config = join(draft, 'config')
    writeFileSync(config, gitConfig(/objectformat = sha256/i.test(readFileSync(config, 'utf8')), MIRROR_SETTINGS))
    writeFileSync(join(draft, 'scope'), source.scope)
  })
}

/** It asks the server again only for what the clone lacks, such as a pull request, or if the clone is another scope's. */
async function findInClone(source: Source): Promise<string> {
  const { ref, mirror, scope } = source
  const find = (name: string): Promise<string | undefined> => commitOf(name, (args) => askMirror(source, args))
  const isCurrent = readFileSync(join(mirror, 'scope'), 'utf8') === scope
  const known = isCurrent || looksLikeCommit(ref) ? await find(ref) : undefined
  if (known) return known
  const [, name = ref, steps = ''] = /^([^~^]+)(.*)$/.exec(ref) ?? []
  const pin = `refs/${uniqueName('pins/pin')}`
  let commit: string | undefined
  try {
    await fetchInto(source, [`${name}:${pin}`])
    commit = await find(pin + steps)
  } catch (error) {
    if (!/couldn't find remote ref|not our ref|unadvertised object/.test(messageOf(error))) throw error
    // A server can't be asked for the start of a commit's id.
    if (looksLikeCommit(name)) commit = await fetchInto(source, [`refs/heads/*:${pin}/*`]).then(() => find(ref))
  }
  if (!commit) throw noSuchRef(source)
  return commit
}

/**
 * A cache of the repositories that tasks start from. Each is fetched once, and is only ever read.
 *
 * @example
 * const base = await new Repositories('out/.batch/repositories').pin({ repo: '/work/app', ref: 'main' })
 * const checkout = await Checkout.open(base, 'out/.batch/checkouts/a')
 */
export class Repositories {
  private readonly folder: string
  /** By repository, the end of the fetches that are under way. They run one at a time. */
  private readonly queues = new Map<string, Promise<unknown>>()
  private readonly failedClones = new Map<string, unknown>()

  constructor(folder: string) {
    this.folder = resolve(folder)
  }

  /** The commit that `ref` named when it was first asked for, also in an earlier process. */
  async pin(
    { repo, ref = 'HEAD' }: { readonly repo: string; readonly ref?: string },
    { scope = '', signal = new AbortController().signal }: PinOptions = {},
  ): Promise<Base> {
    const [ofRepo, ofRef] = [problemWithRepo(repo), problemWithRef(ref)]
    if (ofRepo ?? ofRef) throw new ReinsError('USAGE', ofRepo ? `the repository ${ofRepo}` : `the ref ${ofRef}`)
    const address = isUrl(repo) ? repo : resolve(repo)
    const folder = join(this.folder, hashOf(address))
    const source = { repo: address, ref, folder, mirror: join(folder, 'mirror'), scope, signal }
    const file = join(folder, 'pins', `${hashOf(`${scope}\0${ref}`)}.json`)
    const stored = (): Base | undefined => {
      const pin = readJsonIfSound(file) as Omit<Base, 'mirror'> | undefined
      return pin && { ...pin, mirror: source.mirror }
    }
    const pinAnew = async (): Promise<Base> => {
      signal.throwIfAborted()
      const commit = await this.fetch(source)
      const format = '--format=%(objectname) %(refname)'
      const listed = await askMirror(source, ['for-each-ref', format, `--merged=${commit}`, 'refs/tags'])
      const tags = Buffer.from(listed, 'latin1').toString()
      writePrivateJson(file, { commit, tags })
      return { commit, tags, mirror: source.mirror }
    }
    return stored() ?? this.inTurn(folder, async () => stored() ?? pinAnew())
  }

  private inTurn<T>(key: string, job: () => Promise<T>): Promise<T> {
    const result = (this.queues.get(key) ?? Promise.resolve()).then(job)
    const end: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.queues.get(key) === end && this.queues.delete(key))
    this.queues.set(key, end)
    return result
  }

  private async fetch(source: Source): Promise<string> {
    const { repo, folder, mirror, signal } = source
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    if (!isUrl(repo)) return fetchFromFolder(source)
    if (existsSync(mirror)) return findInClone(source)
    if (this.failedClones.has(repo)) throw this.failedClones.get(repo)
    await clone(source).catch((error: unknown) => {
      signal.throwIfAborted()
      this.failedClones.set(repo, error)
      setTimeout(() => this.failedClones.delete(repo), FAILURE_MS).unref()
      throw error
    })
    return findInClone(source)
  }
}
