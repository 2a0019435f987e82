import { readFileSync, readlinkSync } from 'node:fs'
import { namesIn } from '../../util/files.ts'
import { isWithin } from '../../util/paths.ts'

function worksInTerminal(pid: string, folder: string): boolean {
  try {
    if (!isWithin(readlinkSync(`/proc/${pid}/cwd`), folder)) return false
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8')
    const [_state, parent, _group, _session, terminal] = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
    return terminal !== '0' && Number(parent) !== process.pid
  } catch {
    // It has ended, or is another user's.
    return false
  }
}

/** Whether reins was started in `folder` or, on Linux, a shell or another program in a terminal works there. */
export const isOpenInTerminal = (folder: string): boolean =>
  isWithin(process.cwd(), folder) ||
  namesIn('/proc').some((name) => /^\d+$/.test(name) && worksInTerminal(name, folder))
