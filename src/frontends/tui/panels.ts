// Questions that take the editor's place. Each resolves to undefined on Esc, or once its signal aborts.
import { fuzzyFilter } from '@earendil-works/pi-tui/dist/fuzzy.js'
import { matchesKey } from '@earendil-works/pi-tui/dist/keys.js'
import { type Component, CURSOR_MARKER } from '@earendil-works/pi-tui/dist/tui.js'
import { visibleWidth } from '@earendil-works/pi-tui/dist/utils.js'
import { oneLine } from '../../util/text.ts'
import { LineField, typedIn } from './line-field.ts'
import { pastedIn } from './pasted-text.ts'
import type { Screen } from './screen.ts'
import { bold, cyan, dim, fit, paragraph, red, safe } from './style.ts'

export interface Choice<Value> {
  readonly label: string
  readonly value: Value
  readonly detail?: string
  /** Picks it at once. A list without keys is narrowed by typing. */
  readonly key?: string
  /** Its key only moves to it, since it grants too much for one mistaken key. */
  readonly needsEnter?: boolean
}

const VISIBLE_CHOICES = 10
/** A key that comes sooner than this was meant for what was there before. */
const REACTION_MS = 200
/** A key that is held down starts to repeat within this time. */
export const REPEAT_DELAY_MS = 700

/** How many panels have closed. One that closes may uncover another. */
let closings = 0

/** Tells when a question that opened by itself may take keys: once it has been seen, and no key is held down. */
class KeyGuard {
  private readonly screen: Screen
  private answeredAt: number | undefined
  private closingsSeen = closings
  private state: 'unseen' | 'waiting' | 'open' = 'unseen'
  private timer: NodeJS.Timeout | undefined

  /** Without `answeredAt` the person opened the question, and all keys count. */
  constructor(screen: Screen, answeredAt: number | undefined) {
    this.screen = screen
    this.answeredAt = answeredAt
  }

  get isOpen(): boolean {
    return this.answeredAt === undefined || (this.state === 'open' && this.closingsSeen === closings)
  }

  /** The wait starts once the question can be seen, which on a busy machine is well after it was opened. */
  noteShown(): void {
    if (this.isOpen) return
    const wasCovered = this.closingsSeen !== closings
    if (wasCovered) [this.answeredAt, this.closingsSeen] = [Date.now(), closings]
    if (wasCovered || this.state === 'unseen') this.wait()
  }

  /** Whether a key counts. One that comes too soon starts the wait again. */
  admits(): boolean {
    if (this.state === 'waiting') this.wait()
    return this.isOpen
  }

  private wait(): void {
    const open = (): void => {
      this.state = 'open'
      this.screen.requestRender()
    }
    this.state = 'waiting'
    clearTimeout(this.timer)
    const untilRepeat = (this.answeredAt ?? 0) + REPEAT_DELAY_MS - Date.now()
    this.timer = setTimeout(open, Math.max(REACTION_MS, untilRepeat)).unref()
  }
}

export interface PanelOptions {
  readonly signal?: AbortSignal
  /** For a question that opens by itself: when the one before it was answered, or 0. At first it ignores keys. */
  readonly answeredAt?: number
}

/** Two quick presses of Esc can arrive as one piece of input, as they do over ssh. */
export const DOUBLE_ESCAPE = '\u001B\u001B'

export const isEscape = (data: string): boolean =>
  data === DOUBLE_ESCAPE || matchesKey(data, 'escape') || matchesKey(data, 'ctrl+c')

export function framed(title: string, body: readonly string[], hint: string, width: number): string[] {
  return [
    cyan('─'.repeat(width)),
    ...paragraph(title, width, bold),
    ...body.map((line) => fit(line, width)),
    fit(dim(`  ${hint}`), width),
    cyan('─'.repeat(width)),
  ]
}

export function panel<Answer>(
  screen: Screen,
  build: (answer: (value?: Answer) => void) => Omit<Component, 'invalidate'>,
  signal?: AbortSignal,
): Promise<Answer | undefined> {
  if (signal?.aborted) return Promise.resolve(undefined)
  return new Promise((resolve) => {
    const giveUp = (): void => answer()
    const answer = (value?: Answer): void => {
      signal?.removeEventListener('abort', giveUp)
      close()
      closings++
      resolve(value)
    }
    const close = screen.openPanel({ invalidate() {}, ...build(answer) })
    signal?.addEventListener('abort', giveUp)
  })
}

/**
 * Drops keys until the person pauses, so that the next question gets none that were typed before it showed. Those wait
 * in the terminal while the program is busy. Returns false on Ctrl-C.
 */
export async function waitForPause(screen: Screen): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined
  const hasPaused = await panel<true>(screen, (answer) => {
    timer = setTimeout(() => answer(true), REACTION_MS)
    return {
      render: () => [],
      handleInput: (data) => (matchesKey(data, 'ctrl+c') ? answer() : void timer?.refresh()),
    }
  })
  clearTimeout(timer)
  return hasPaused === true
}

interface ListOptions<Value> extends PanelOptions {
  /** The value of the choice that is marked at first. */
  readonly initial?: Value
  /** A long label is cut to leave room for its detail. Otherwise the detail gives way. */
  readonly cutsLabels?: boolean
  /** Shown whole below the choices. */
  readonly notes?: { readonly text?: string; readonly problem?: string }
}

/** A list to pick from. */
export function choose<Value>(
  screen: Screen,
  title: string,
  choices: readonly Choice<Value>[],
  { signal, answeredAt, initial, cutsLabels, notes = {} }: ListOptions<Value> = {},
): Promise<Value | undefined> {
  const hasKeys = choices.some(({ key }) => key)
  const guard = new KeyGuard(screen, answeredAt)
  let index = Math.max(
    0,
    choices.findIndex(({ value }) => value === initial),
  )
  let filter = ''
  /** Keys that answer nothing mean that the person is typing something else, so the next ones mustn't answer either. */
  let isTypingElsewhere = false
  const matching = (): Choice<Value>[] =>
    fuzzyFilter([...choices], filter, ({ label, detail = '' }) => `${label} ${detail}`)

  function render(width: number): string[] {
    guard.noteShown()
    const shown = matching()
    const start = Math.max(0, Math.min(index - VISIBLE_CHOICES / 2, shown.length - VISIBLE_CHOICES))
    const labelWidth = Math.min(Math.floor(width / 2), Math.max(...shown.map(({ label }) => visibleWidth(label))))
    const rows = shown.slice(start, start + VISIBLE_CHOICES).map(({ label, detail, key }, offset) => {
      const name = fit(safe(oneLine(label, width)), cutsLabels ? labelWidth : width)
      const text = key ? `${key}  ${name}` : name
      const gap = ' '.repeat(2 + Math.max(0, labelWidth - visibleWidth(name)))
      const row = start + offset === index ? cyan(`› ${bold(text)}`) : `  ${text}`
      return detail ? row + dim(gap + safe(oneLine(detail, width))) : row
    })
    const narrowing = filter ? `matching "${filter}"` : 'type to narrow'
    const hint = isTypingElsewhere
      ? 'press ↑ or ↓ before you answer'
      : `↑↓ and enter · ${hasKeys ? 'or press its key' : narrowing} · esc`
    const below = [
      ...(notes.text ? paragraph(notes.text, width, cyan) : []),
      ...(notes.problem ? paragraph(notes.problem, width, red, red('! ')) : []),
    ]
    return framed(title, [...rows, ...below], guard.isOpen ? hint : '', width)
  }

  return panel<Value>(
    screen,
    (answer) => ({
      render,
      handleInput(data) {
        if (isEscape(data)) return answer()
        if (!guard.admits()) return
        const shown = matching()
        const step = matchesKey(data, 'up') ? -1 : matchesKey(data, 'down') ? 1 : 0
        const picked = matchesKey(data, 'enter') ? shown[index] : choices.find(({ key }) => key === typedIn(data))
        isTypingElsewhere =
          step === 0 && (isTypingElsewhere || (answeredAt !== undefined && !picked && typedIn(data) !== ''))
        if (isTypingElsewhere) return
        if (picked?.needsEnter && !matchesKey(data, 'enter')) index = shown.indexOf(picked)
        else if (picked) answer(picked.value)
        else if (step !== 0) index = (index + step + shown.length) % shown.length || 0
        else if (!hasKeys)
          [index, filter] = [
            0,
            matchesKey(data, 'backspace') ? filter.slice(0, -1) : filter + typedIn(pastedIn(data) ?? data),
          ]
      },
    }),
    signal,
  )
}

interface LineOptions extends PanelOptions {
  readonly initial?: string
  readonly isSecret?: boolean
}

export function askLine(
  screen: Screen,
  title: string,
  { initial = '', isSecret, signal, answeredAt }: LineOptions = {},
): Promise<string | undefined> {
  const field = new LineField(initial)
  const guard = new KeyGuard(screen, answeredAt)
  const masked = (width: number): string[] => [
    `› ${'•'.repeat(Math.min(field.text.length, width - 4))}${CURSOR_MARKER}`,
  ]
  return panel<string>(
    screen,
    (answer) => ({
      render(width) {
        guard.noteShown()
        const hint = `${field.isSelected ? 'type to replace, or ←→ to edit · ' : ''}enter · esc`
        return framed(title, isSecret ? masked(width) : field.render(width), hint, width)
      },
      handleInput(data) {
        if (isEscape(data)) answer()
        else if (data !== '\n' && !matchesKey(data, 'enter')) field.handleInput(data)
        // An Enter that is still held down would give an empty answer.
        else if (field.text !== '' || guard.admits()) answer(field.text.trim())
      },
    }),
    signal,
  )
}
