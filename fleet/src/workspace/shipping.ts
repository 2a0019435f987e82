// Workers can't see the submitter's disk, so the commits of a local repository travel through PostgreSQL.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { FleetError } from '../database/errors.ts'
import type { Queryable } from '../database/orders-schema.ts'

const PART_BYTES = 4 * 2 ** 20
const MAX_BYTES = 2 ** 30
const SHA256_LENGTH = 64

/** The commit that `ref` names in the repository at `path`, or undefined if this machine has no such thing. */
export async function localCommit(path: string, ref = 'HEAD'): Promise<string | undefined> {
  if (!existsSync(join(path, '.git')) && !existsSync(join(path, 'HEAD'))) return undefined
  const find = (name: string): Promise<string> =>
    git(path, ['rev-parse', '--verify', '--end-of-options', `${name}^{commit}`])
  return find(ref).catch(() => find(`refs/remotes/origin/${ref}`).catch(() => undefined))
}

/** Stores these commits with their history as one pack, except those that are stored already. */
export async function shipCommits(db: Queryable, path: string, commits: readonly string[]): Promise<void> {
  const { rows } = await db.query<{ commit: string }>(
    'SELECT unnest($1::text[]) AS commit EXCEPT SELECT commit FROM shipped_commits',
    [commits],
  )
  if (rows.length === 0) return
  const missing = rows.map(({ commit }) => commit)
  const shallowFile = resolve(path, await git(path, ['rev-parse', '--git-path', 'shallow']))
  const shallow = existsSync(shallowFile) ? await readFile(shallowFile, 'utf8') : ''
  const shipment = randomUUID()
  // A submitter that was killed, or that met the limit, has left parts that no commit names.
  await db.query(
    `DELETE FROM shipped_parts p WHERE stored_at < now() - interval '1 day'
     AND NOT EXISTS (SELECT FROM shipped_commits c WHERE c.shipment = p.shipment)`,
  )
  await git(path, ['pack-objects', '--revs', '--stdout', '-q'], [`${missing.join('\n')}\n`], async (pack) => {
    let number = 0
    for await (const part of inParts(pack)) {
      if (number * PART_BYTES >= MAX_BYTES) {
        throw new FleetError('REPO_TOO_LARGE', `${path} is over 1 GiB, too large to send to workers. Name it by a URL`)
      }
      const sql = 'INSERT INTO shipped_parts (shipment, number, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING'
      await db.query(sql, [shipment, number++, part])
    }
    return ''
  })
  await db.query(
    `INSERT INTO shipped_commits (commit, shipment, shallow) SELECT unnest($1::text[]), $2, $3
     ON CONFLICT DO NOTHING`,
    [missing, shipment, shallow],
  )
}

/** The repository to check `ref` out from: a copy in `cache` if that commit was shipped, or else `repo` itself. */
export async function receiveRepository(
  db: Queryable,
  { repo, ref }: { readonly repo: string; readonly ref?: string },
  cache: string,
): Promise<string> {
  const { rows } = await db.query<{ shipment: string; shallow: string }>(
    'SELECT shipment, shallow FROM shipped_commits WHERE commit = $1',
    [ref],
  )
  if (!rows[0]) return repo
  const folder = join(cache, `shipped-${rows[0].shipment}.git`)
  if (existsSync(folder)) return folder
  const unpacking = underWay.get(folder) ?? unpack(db, rows[0], folder).finally(() => underWay.delete(folder))
  underWay.set(folder, unpacking)
  await unpacking
  return folder
}

/** The tasks of a batch start together, and one copy serves them all. */
const underWay = new Map<string, Promise<void>>()

async function unpack(
  db: Queryable,
  { shipment, shallow }: { shipment: string; shallow: string },
  folder: string,
): Promise<void> {
  const sql = 'SELECT commit FROM shipped_commits WHERE shipment = $1'
  const commits = (await db.query<{ commit: string }>(sql, [shipment])).rows.map(({ commit }) => commit)
  await mkdir(join(folder, '..'), { recursive: true })
  const draft = await mkdtemp(`${folder}-`)
  try {
    const format = commits[0]?.length === SHA256_LENGTH ? 'sha256' : 'sha1'
    await git(draft, ['init', '--quiet', '--bare', `--object-format=${format}`])
    if (shallow) await writeFile(join(draft, 'shallow'), shallow)
    await git(draft, ['--git-dir=.', 'index-pack', '--stdin'], storedParts(db, shipment))
    const refs = commits.map((commit) => `create refs/heads/shipped-${commit} ${commit}\n`)
    await git(draft, ['--git-dir=.', 'update-ref', '--stdin'], refs)
    await rename(draft, folder)
  } catch (error) {
    // Another worker with the same home may have been quicker.
    if (!existsSync(folder)) throw error
  } finally {
    await rm(draft, { recursive: true, force: true })
  }
}

async function* storedParts(db: Queryable, shipment: string): AsyncGenerator<Buffer> {
  for (let number = 0; ; number++) {
    const sql = 'SELECT data FROM shipped_parts WHERE shipment = $1 AND number = $2'
    const { rows } = await db.query<{ data: Buffer }>(sql, [shipment, number])
    if (!rows[0]) return
    yield rows[0].data
  }
}

async function* inParts(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let chunks: Buffer[] = []
  let size = 0
  for await (const chunk of stream) {
    chunks.push(chunk)
    size += chunk.length
    if (size < PART_BYTES) continue
    yield Buffer.concat(chunks)
    ;[chunks, size] = [[], 0]
  }
  yield Buffer.concat(chunks)
}

async function git(
  cwd: string,
  args: readonly string[],
  input: Iterable<string> | AsyncIterable<Buffer> = [],
  read: (output: Readable) => Promise<string> = text,
): Promise<string> {
  // In a git hook, variables such as GIT_DIR would point at another repository.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^GIT_(?!CONFIG|EXEC)/.test(name)))
  const child = spawn('git', args, { cwd, env })
  const writing = pipeline(Readable.from(input), child.stdin).catch((error: unknown) => error)
  try {
    const [output, complaint] = await Promise.all([read(child.stdout), text(child.stderr), once(child, 'close')])
    if (child.exitCode === 0) return output.trim()
    const inputFailure = await writing
    if (inputFailure instanceof FleetError) throw inputFailure
    throw new FleetError('GIT', `git failed in ${cwd}: ${complaint.trim()}`)
  } finally {
    child.kill()
  }
}
