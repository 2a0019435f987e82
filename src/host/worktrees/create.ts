// Makes a worktree, or makes one again that was removed for having no unmerged work.
import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, realpathSync } from 'node:fs'
import { join, relative } from 'node:path'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { askRepository, git, onDisk, splitAtNuls } from '../../util/git.ts'
import { projectFolders } from '../../util/paths.ts'
import { settingsFolderOf, worktreesFolderOf } from '../../util/worktree-paths.ts'
import { deleteCheckout, discard, worktreesIn } from './remove.ts'
import { runSetup, type Setup } from './setup.ts'
import { Trees } from './trees.ts'
import { ignoredIn } from './unmerged.ts'
import { lineOf, NO_HOOKS, Worktree } from './worktree.ts'
import { copyInto, writeFiles } from './write-files.ts'

/** A session's folder in a worktree. The worktree can't be removed until `release` is called. */
export interface Claim {
  readonly worktree: Worktree
  readonly cwd: string
  readonly release: () => void
}

const NAME = /^[A-Za-z0-9][\w-]{0,63}$/
/** What agents read from a project. It is often kept out of git, and a checkout would lack it. */
const LOCAL_FILES = ['.reins', '.claude', '.agents', '.mcp.json', 'AGENTS*.md', 'CLAUDE*.md']

function assertName(name: string): void {
  if (NAME.test(name)) return
  throw new ReinsError(
    'USAGE',
    `${JSON.stringify(name.slice(0, 80))} can't name a worktree. Use up to 64 letters, digits, - and _, starting with a letter or a digit`,
  )
}

/** The top of the main checkout that `cwd` belongs to. */
export async function mainCheckoutOf(cwd: string, home: string): Promise<string> {
  try {
    const folder = settingsFolderOf(realpathSync(cwd), home)
    return realpathSync(lineOf(await askRepository(['rev-parse', '--show-toplevel'], { cwd: folder })))
  } catch (error) {
    if (codeOf(error) !== 'GIT_FAILED') throw error
    throw new ReinsError(
      'NO_REPOSITORY',
      `a worktree needs a git repository, and ${cwd} is in none (${messageOf(error)})`,
    )
  }
}

/** The worktrees of the repository that `cwd` belongs to. */
export async function worktreesAround(cwd: string, home: string): Promise<Worktree[]> {
  return worktreesIn(worktreesFolderOf(home, await mainCheckoutOf(cwd, home))).filter((one) => one.isPresent)
}

export function worktreeNamed(name: string, main: string, home: string): Worktree {
  assertName(name)
  return new Worktree(join(worktreesFolderOf(home, main), name))
}

async function startCommitOf(main: string): Promise<string> {
  const [, major = '', minor = ''] = /(\d+)\.(\d+)/.exec(await askRepository(['version'], { cwd: main })) ?? []
  if (Number(major) * 1000 + Number(minor) < 2039)
    throw new ReinsError(
      'NO_GIT',
      `merging a worktree needs git 2.39 or later, and this is ${major}.${minor}. Install a newer one, or make a worktree with "git worktree add" and start reins in it`,
    )
  return askRepository(['rev-parse', '--quiet', '--verify', 'HEAD^{commit}'], { cwd: main }).then(lineOf, () => {
    throw new ReinsError('NO_REPOSITORY', `a worktree starts from a commit, and ${main} has none yet. Commit first`)
  })
}

async function freeBranch(main: string, name: string): Promise<string> {
  const listed = await askRepository(['for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads'], { cwd: main })
  const taken = new Set(listed.split('\n').map((branch) => branch.split('/')[0]))
  let branch = `reins-${name}`
  for (let number = 2; taken.has(branch); number++) branch = `reins-${name}-${number}`
  return branch
}

/** Checks out the commit that the worktree starts from, and sets it up. Nothing that an agent wrote is in it yet. */
async function checkOut(worktree: Worktree, subfolder: string, setup: Setup): Promise<void> {
  const { folder, lockFd } = worktree
  const { main, start } = worktree.record
  await worktree.withMainLocked(() =>
    // With the person's environment, which a filter such as that of Git LFS needs.
    git([...NO_HOOKS, '-c', 'core.fsmonitor=', 'worktree', 'add', '--force', '--detach', '--', folder, start], {
      cwd: main,
      env: Object.fromEntries(
        Object.entries(setup.env).filter(([name]) => !/^(PATH|GIT_(DIR|WORK_TREE|INDEX_FILE))$/.test(name)),
      ),
      lockFd,
    }),
  )
  worktree.update({ gitDir: lineOf(await askRepository(['rev-parse', '--absolute-git-dir'], { cwd: folder })) })
  const patterns = projectFolders(join(main, subfolder), main).flatMap((at) =>
    LOCAL_FILES.map((name) => `:(top)${join(relative(main, at), name)}`),
  )
  for (const path of splitAtNuls(await worktree.mainGit('ls-files', '-z', '--others', '--', ...patterns)))
    if (!path.endsWith('/')) copyInto(folder, path, onDisk(main, path))
  mkdirSync(join(folder, subfolder), { recursive: true })
  await runSetup(setup, folder, main)
  worktree.update({ ignored: await ignoredIn(worktree) })
}

async function switchTo(worktree: Worktree, branch: string, commit: string): Promise<void> {
  worktree.update({ branch })
  await worktree.git('update-ref', `refs/heads/${branch}`, commit)
  await worktree.git('symbolic-ref', 'HEAD', `refs/heads/${branch}`)
}

async function create(worktree: Worktree, main: string, subfolder: string, setup: Setup): Promise<void> {
  const start = await startCommitOf(main)
  if (worktree.isKnown) await discard(worktree)
  if (existsSync(worktree.folder))
    throw new ReinsError('USAGE', `${worktree.folder} exists, and is no worktree that reins knows. Pick another name`)
  const common = await askRepository(['rev-parse', '--path-format=absolute', '--git-common-dir'], { cwd: main })
  worktree.save({ main, commonDir: lineOf(common), gitDir: '', branch: '', start, status: 'creating', base: '' })
  try {
    const trees = new Trees(worktree)
    await trees.init()
    setup.say(`Making the worktree ${worktree.name} from ${start.slice(0, 7)}, in ${worktree.folder}`)
    await checkOut(worktree, subfolder, setup)
    await switchTo(worktree, await freeBranch(main, worktree.name), start)
    worktree.update({ status: 'ready', base: await trees.capture('worktree', []) })
  } catch (error) {
    await discard(worktree)
    throw error
  }
}

/** The set-up runs before the agent's files come back, since it runs outside the sandbox and may run the project's scripts. */
async function recreate(worktree: Worktree, subfolder: string, setup: Setup): Promise<void> {
  const { main, branch, base, start, head = start } = worktree.record
  const trees = new Trees(worktree)
  setup.say(`Making the worktree ${worktree.name} again, in ${worktree.folder}`)
  worktree.update({ status: 'removed' })
  await deleteCheckout(worktree)
  await checkOut(worktree, subfolder, setup)
  await writeFiles(trees, 'worktree', { from: await trees.capture('worktree', [base]), to: base })
  const tip = await worktree
    .mainGit('rev-parse', '--quiet', '--verify', `refs/heads/${branch}`)
    .then(lineOf, () => head)
  await switchTo(worktree, tip === head ? branch : await freeBranch(main, worktree.name), head)
  await worktree.git('read-tree', head)
  mkdirSync(join(worktree.folder, subfolder), { recursive: true })
  worktree.update({ status: 'ready' })
}

/** The place for a new session that was asked for in `cwd`: in the worktree of this name, or in a new one. */
export async function claimForNewSession(
  cwd: string,
  name: string | undefined,
  home: string,
  setup: Setup,
): Promise<Claim> {
  const main = await mainCheckoutOf(cwd, home)
  const subfolder = relative(main, settingsFolderOf(realpathSync(cwd), home))
  const worktree = worktreeNamed(name ?? `task-${randomBytes(3).toString('hex')}`, main, home)
  return worktree.locked(async () => {
    if (worktree.isPresent) setup.say(`Working in the worktree ${worktree.name}, in ${worktree.folder}`)
    else await create(worktree, main, subfolder, setup)
    mkdirSync(join(worktree.folder, subfolder), { recursive: true })
    return { worktree, cwd: join(worktree.folder, subfolder), release: worktree.claim() }
  })
}

/** The place for a session whose folder, `cwd`, lies in the worktree at `folder`. */
export function claimAgain(folder: string, cwd: string, setup: () => Promise<Setup>): Promise<Claim> {
  const worktree = new Worktree(folder)
  return worktree.locked(async () => {
    if (worktree.record.status === 'removed') await recreate(worktree, relative(folder, cwd), await setup())
    return { worktree, cwd, release: worktree.claim() }
  })
}
