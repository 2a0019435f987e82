// The system's clipboard, through the programs that desktops have for it and through the terminal.
import { execFile, spawn } from 'node:child_process'
import { promisify } from 'node:util'
import { readImageBytes } from '../../host/image-file.ts'
import type { ImageInput } from '../../protocol/client.ts'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { oneLine } from '../../util/text.ts'
import type { Screen } from './screen.ts'

type Command = readonly [program: string, ...args: string[]]

interface Desktop {
  /** The package that has the programs. */
  readonly package: string
  readonly copy: Command
  /** It gives undefined if the clipboard holds no image. */
  readImage(): Promise<Buffer | undefined>
}

const TIMEOUT_MS = 5000
const MAX_BYTES = 100_000_000
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif']
const OTHER_WAYS = "Paste the image file's path instead, or name it with @"

async function outputOf([program, ...args]: Command): Promise<Buffer> {
  const limits = { timeout: TIMEOUT_MS, maxBuffer: MAX_BYTES }
  return (await promisify(execFile)(program, args, { encoding: 'buffer', ...limits })).stdout
}

async function readOffered(list: Command, read: Command): Promise<Buffer | undefined> {
  const offered = String(await outputOf(list)).split('\n')
  const type = IMAGE_TYPES.find((known) => offered.includes(known))
  return type === undefined ? undefined : outputOf([...read, type])
}

const MACOS: Desktop = {
  package: 'osascript',
  copy: ['env', 'LC_ALL=en_US.UTF-8', 'pbcopy'],
  async readImage() {
    // AppleScript prints data as «data PNGf89504E47…».
    const printed = await outputOf(['osascript', '-e', 'try', '-e', 'the clipboard as «class PNGf»', '-e', 'end try'])
    const hex = /data PNGf([\dA-F]+)/i.exec(String(printed))?.[1]
    return hex === undefined ? undefined : Buffer.from(hex, 'hex')
  },
}
const WAYLAND: Desktop = {
  package: 'wl-clipboard',
  copy: ['wl-copy', '--type', 'text/plain'],
  readImage: () => readOffered(['wl-paste', '--list-types'], ['wl-paste', '--no-newline', '--type']),
}
const XCLIP = ['xclip', '-selection', 'clipboard'] as const
const X11: Desktop = {
  package: 'xclip',
  copy: XCLIP,
  readImage: () => readOffered([...XCLIP, '-o', '-t', 'TARGETS'], [...XCLIP, '-o', '-t']),
}

/** The clipboards that may be the person's. Over ssh a Mac's is not, while a forwarded display's is. */
function desktops(): Desktop[] {
  const { WAYLAND_DISPLAY, DISPLAY, SSH_CONNECTION } = process.env
  if (process.platform === 'darwin' && !SSH_CONNECTION) return [MACOS]
  return [...(WAYLAND_DISPLAY ? [WAYLAND] : []), ...(DISPLAY ? [X11] : [])]
}

/** It rejects with a message that says why there is no image, and what to do instead. */
export async function readClipboardImage(): Promise<ImageInput> {
  const candidates = desktops()
  for (const desktop of candidates) {
    let bytes: Buffer | undefined
    try {
      bytes = await desktop.readImage()
    } catch (error) {
      if (codeOf(error) === 'ENOENT') continue
      // Both programs fail on an empty clipboard. The last line is their own reason.
      const reason = oneLine(messageOf(error).trim().split('\n').at(-1) ?? '', 200)
      throw new ReinsError('CLIPBOARD', `the clipboard is empty or can't be read (${reason})`)
    }
    if (!bytes) throw new ReinsError('CLIPBOARD', "the clipboard holds no image. Your terminal's own key pastes text")
    return readImageBytes('on the clipboard', bytes)
  }
  const why = candidates[0]
    ? `reading the clipboard needs ${candidates[0].package}, which is not installed`
    : 'there is no clipboard to read here, as over ssh or without a desktop'
  throw new ReinsError('CLIPBOARD', `${why}. ${OTHER_WAYS}`)
}

/** Returns whether the program took the text. Some stay behind to serve it, so their output is not waited for. */
function feed([program, ...args]: Command, text: string): Promise<boolean> {
  return new Promise((resolve) => {
    const child = spawn(program, args, { stdio: ['pipe', 'ignore', 'ignore'], timeout: TIMEOUT_MS, detached: true })
    child.on('error', () => resolve(false)).on('exit', (code) => resolve(code === 0))
    child.stdin.on('error', () => resolve(false)).end(text)
  })
}

/** Copies by every way there is, and returns the surest that took it. A terminal never says whether it has. */
export async function copyText(screen: Screen, text: string): Promise<'desktop' | 'tmux' | 'terminal'> {
  screen.terminal.write(`\u001B]52;c;${Buffer.from(text).toString('base64')}\u0007`)
  // By default tmux ignores that sequence from a program, but sends it itself for a buffer that is loaded with -w.
  const isInTmux = Boolean(process.env.TMUX) && (await feed(['tmux', 'load-buffer', '-w', '-'], text))
  for (const { copy } of desktops()) if (await feed(copy, text)) return 'desktop'
  return isInTmux ? 'tmux' : 'terminal'
}
