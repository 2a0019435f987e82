// Finds the program that confines commands on this system, or says why there is none and what to do.
import { execFile } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { isOutOfResources } from '../../../util/errors.ts'
import { pathOutside } from '../../../util/paths.ts'
import { oneLine } from '../../../util/text.ts'
import { bubblewrapArguments } from './bubblewrap.ts'
import type { Layout } from './layout.ts'
import { seatbeltArguments } from './seatbelt.ts'

export interface SandboxProgram {
  readonly path: string
  /** What goes before a command to confine it. */
  readonly prefixFor: (layout: Layout, sharesNetwork?: boolean) => string[]
}

export interface NoSandbox {
  readonly cause: string
  /** A whole sentence. */
  readonly remedy: string
}

const PROBE_LIMIT_MS = 5000

/** The programs that have confined a command, which the other sessions of the process need not try again. */
const proven = new Set<string>()

function textOf(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : ''
}

/** What to do about a bubblewrap that is installed and can't run. `read` gives the text of a file of the system. */
export function remedyFor(program: string, read = textOf, exists: (path: string) => boolean = existsSync): string {
  if (exists('/.dockerenv') || exists('/run/.containerenv'))
    return 'To have one, start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined.'
  if (read('/proc/sys/kernel/apparmor_restrict_unprivileged_userns') === '1')
    return `AppArmor restricts user namespaces here. As root, write "abi <abi/4.0>, profile bwrap ${program} flags=(unconfined) { userns, }" to /etc/apparmor.d/bwrap, and run "apparmor_parser -r /etc/apparmor.d/bwrap".`
  if (read('/proc/sys/kernel/unprivileged_userns_clone') === '0')
    return 'To have one, run "sysctl kernel.unprivileged_userns_clone=1" as root.'
  if (read('/proc/sys/user/max_user_namespaces') === '0')
    return 'To have one, run "sysctl user.max_user_namespaces=10000" as root.'
  return 'To have one, let this user create user namespaces.'
}

/** The one thing that a person is told where there is no sandbox. */
export function describeAbsence({ cause, remedy }: NoSandbox): string {
  return `there is no sandbox, because ${cause}. Rules still hold for the file tools and for what a command's text shows, but a command that runs can reach all your files and the network. So commands that are not read-only need approval: allow some with --allow 'bash(npm test)', or all with --mode full if this machine is disposable. ${remedy}`
}

/**
 * The sandbox of this system once it has run a command, or why there is none. It rejects if the system is short of
 * descriptors or processes, which will pass.
 */
export async function probeSandbox(cwd: string, platform = process.platform): Promise<SandboxProgram | NoSandbox> {
  if (platform === 'win32') return { cause: 'this is Windows', remedy: 'Run reins in WSL 2.' }
  const isMac = platform === 'darwin'
  const name = isMac ? 'sandbox-exec' : 'bwrap'
  const path = pathOutside(cwd)
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((found) => found !== name && existsSync(found))
  if (!path) {
    return isMac
      ? { cause: `${name} is missing`, remedy: 'To have one, put /usr/bin on PATH.' }
      : { cause: 'bubblewrap is not installed', remedy: 'To have one, install the package bubblewrap.' }
  }
  const prefixFor: SandboxProgram['prefixFor'] = (layout, sharesNetwork = false) => [
    path,
    ...(isMac ? seatbeltArguments(layout) : bubblewrapArguments(layout, sharesNetwork)),
  ]
  if (proven.has(path)) return { path, prefixFor }
  const args = [...prefixFor({ writable: [cwd], hidden: ['/sys'] }).slice(1), '/bin/sh', '-c', ':']
  const complaint = await new Promise<string | null>((resolve, reject) => {
    execFile(path, args, { env: {}, timeout: PROBE_LIMIT_MS }, (error, _stdout, stderr) =>
      isOutOfResources(error) ? reject(error) : resolve(error && (stderr || error.message)),
    )
  })
  if (complaint === null) {
    proven.add(path)
    return { path, prefixFor }
  }
  const remedy = isMac ? 'To have one, run reins outside any other sandbox.' : remedyFor(path)
  return { cause: `${name} doesn't work here (${oneLine(complaint, 200)})`, remedy }
}
