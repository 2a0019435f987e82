// Notifications that the terminal itself turns into the desktop's, so they also arrive over ssh.
import { printable } from '../../util/printable.ts'
import { oneLine } from '../../util/text.ts'

export type NotifyMethod = 'auto' | 'bell' | 'osc9' | 'osc777' | 'osc99' | 'off'

const [ESC, BELL] = ['\u001B', '\u0007']
const MAX_LENGTH = 200

/** Inside tmux, `TERM` and `TERM_PROGRAM` name tmux, and only the terminal's other variables are left. */
function methodOf(env: NodeJS.ProcessEnv): Exclude<NotifyMethod, 'auto'> {
  const names = [env.TERM, env.TERM_PROGRAM, env.LC_TERMINAL].join(' ')
  if (/kitty/.test(names)) return 'osc99'
  if (/iTerm/.test(names)) return 'osc9'
  if (/ghostty|WezTerm|foot/.test(names)) return 'osc777'
  if (!env.TMUX) return 'bell'
  if (env.KITTY_WINDOW_ID) return 'osc99'
  return env.GHOSTTY_RESOURCES_DIR || env.WEZTERM_PANE ? 'osc777' : 'bell'
}

/** What to write for a notification. It starts with our own name, since a number there would be a command to OSC 9. */
export function notification(chosen: NotifyMethod, text: string, env = process.env): string {
  const method = chosen === 'auto' ? methodOf(env) : chosen
  if (method === 'off') return ''
  if (method === 'bell') return BELL
  const body = printable(oneLine(text, MAX_LENGTH))
  const sequence = {
    osc9: `${ESC}]9;reins: ${body}${BELL}`,
    osc777: `${ESC}]777;notify;reins;${body.replaceAll(';', ',')}${BELL}`,
    osc99: `${ESC}]99;;reins: ${body}${ESC}\\`,
  }[method]
  // tmux drops the sequence unless `allow-passthrough` is on, so the bell marks its window as well.
  return env.TMUX ? `${ESC}Ptmux;${sequence.replaceAll(ESC, ESC + ESC)}${ESC}\\${BELL}` : sequence
}
