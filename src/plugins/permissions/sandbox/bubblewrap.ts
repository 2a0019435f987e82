import { existsSync, statSync } from 'node:fs'
import { isWithin } from '../../../util/paths.ts'
import { accessTo, type Layout, type Place, placesOf } from './layout.ts'

const ISOLATION = ['--unshare-all', '--cap-drop', 'ALL', '--die-with-parent']
const SYSTEM = ['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc']

/**
 * Root needs no capability to change the kernel's settings, and bubblewrap leaves them open. They are not covered for
 * other users, since a covered /proc keeps a command from starting a sandbox of its own.
 */
function kernelSettings(): string[] {
  const isOurs = statSync('/proc/sys', { throwIfNoEntry: false })?.uid === process.geteuid?.()
  return isOurs ? ['--ro-bind', '/proc/sys', '/proc/sys'] : []
}

/** Each mount adds to the start of every command, so those that would change nothing are left out. */
function neededPlaces(layout: Layout): Place[] {
  const needed: Place[] = []
  for (const place of placesOf(layout)) {
    const around = accessTo(place.path, needed)
    const isIdle =
      (place.access === 'shown' && layout.writable.includes(place.path)) ||
      (place.access === 'readOnly' && around !== 'writable') ||
      (place.access === 'hidden' && (around === 'hidden' || around === 'replaced'))
    if (!isIdle && (place.access === 'replaced' || existsSync(place.path))) needed.push(place)
  }
  return needed
}

/** The arguments for bubblewrap. With `sharesNetwork`, the command stays in the network namespace that it starts in. */
export function bubblewrapArguments(layout: Layout, sharesNetwork: boolean): string[] {
  const places = neededPlaces(layout)
  const sealed: string[] = []
  const mount = ({ path, access }: Place): string[] => {
    if (access === 'replaced') return ['--bind', layout.replaced?.get(path) ?? path, path]
    if (access !== 'hidden') return [access === 'writable' ? '--bind' : '--ro-bind', path, path]
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return ['--ro-bind', '/dev/null', path]
    // The folder is empty either way. Sealing stops a command from opening it, and taking it for the real one.
    if (layout.writable.length > 0) sealed.push('--remount-ro', path)
    // A hidden folder is closed, not empty: git would take an empty one for a deletion, and commit that.
    const showsThrough = places.some((other) => other.path !== path && isWithin(other.path, path))
    return ['--perms', showsThrough ? '0111' : '0000', '--tmpfs', path]
  }
  // A mount point can't be renamed, even once a later mount covers it. Covered, it doesn't stop files moving in and out.
  const pins = (layout.pinned ?? []).flatMap((path) => ['--ro-bind-try', path, path])
  return [
    ...ISOLATION,
    ...(sharesNetwork ? ['--share-net'] : []),
    ...SYSTEM,
    ...kernelSettings(),
    ...pins,
    ...places.flatMap(mount),
    ...sealed,
    '--',
  ]
}

/** The path that bubblewrap gave up on before the command began, because what it was to cover had just gone. */
export function vanishedPath(prefix: readonly string[], output: string): string | undefined {
  if (!/^bwrap: .*$/.test(output.trim())) return undefined
  const covered = prefix.filter((_arg, index) => prefix[index - 1] === '/dev/null')
  return covered.find((path) => output.includes(path))
}
