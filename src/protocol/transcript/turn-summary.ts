import type { CallEffects, Changes, FileChange } from '../../core/tools/effects.ts'
import type { SessionEvent } from '../../core/session/events.ts'

export type FileSummary = Pick<FileChange, 'path' | 'kind' | 'added' | 'removed'>

export interface CommandSummary {
  readonly command: string
  readonly runs: number
  readonly failures: number
  /** Of its last run. */
  readonly outcome: Exclude<CallEffects['outcome'], 'refused'>
}

/** What a turn really changed and ran, whatever the model says of it. */
export interface TurnSummary {
  /** Those that differ from how the turn found them. Lines are summed over a file's changes. */
  readonly files: readonly FileSummary[]
  /** Other files of the workspace may have changed too. */
  readonly isIncomplete: boolean
  /** Commands ran in a workspace with ignored files, which are not looked at. */
  readonly skipsIgnored: boolean
  /** Each command once, in the order of their last runs. */
  readonly commands: readonly CommandSummary[]
  /** How many calls never ran or, not counting commands, failed. */
  readonly failedCalls: number
  /** When files last changed, relative to the last command. Absent unless there are both. */
  readonly lastChange?: 'before' | 'during' | 'after'
}

type Lines = Pick<FileChange, 'added' | 'removed'>

interface FileHistory {
  /** Its state before the turn's first change: a digest, `ABSENT`, or undefined if it was not read. */
  readonly original: string | undefined
  /** The lines changed on the way to each state that it has had, so that going back to one takes back the rest. */
  readonly linesAt: Map<string | undefined, Lines>
  current: string | undefined
  lines: Lines
  isOnlyWritten: boolean
}

const ABSENT = 'absent'

function sum(a: Lines, b: Lines): Lines {
  if (a.added === undefined || b.added === undefined) return {}
  return { added: a.added + b.added, removed: (a.removed ?? 0) + (b.removed ?? 0) }
}

function startHistory(original: string | undefined): FileHistory {
  const lines = { added: 0, removed: 0 }
  return {
    original,
    linesAt: new Map(original ? [[original, lines]] : []),
    current: original,
    lines,
    isOnlyWritten: true,
  }
}

function summarize(path: string, { original, current, lines, isOnlyWritten }: FileHistory): FileSummary | undefined {
  if (current !== undefined && current === original) return undefined
  const growth = lines.added === undefined ? undefined : lines.added - (lines.removed ?? 0)
  if (original === ABSENT) return { path, kind: 'created', ...(growth !== undefined && { added: growth, removed: 0 }) }
  if (current === ABSENT)
    return { path, kind: 'deleted', ...(growth !== undefined && { added: 0, removed: Math.abs(growth) }) }
  return { path, kind: isOnlyWritten ? 'written' : 'changed', ...lines }
}

/** Adds up the effects of the calls in a stretch of the log, such as a turn. */
export class TurnEffects {
  /** Whether no call has used the workspace. */
  isEmpty = true
  private isIncomplete = false
  private readonly files = new Map<string, FileHistory>()
  private readonly commands = new Map<string, CommandSummary>()
  private skipsIgnored = false
  private failedCalls = 0
  private lastChange: NonNullable<TurnSummary['lastChange']> = 'before'

  apply(event: SessionEvent): void {
    if (event.type === 'tool/effects') this.add(event.data)
    else if (event.type === 'tool/result' && event.data.error?.code === 'TOOL_OUTCOME_UNKNOWN') this.isIncomplete = true
    else return
    this.isEmpty = false
  }

  private add({ command, outcome, changes }: CallEffects): void {
    if (outcome === 'refused') return void this.failedCalls++
    if (command !== undefined) {
      const { runs = 0, failures = 0 } = this.commands.get(command) ?? {}
      this.commands.delete(command)
      this.commands.set(command, {
        command,
        runs: runs + 1,
        failures: failures + Number(outcome === 'failed'),
        outcome,
      })
      this.lastChange = 'before'
    } else if (outcome === 'failed' && changes) this.failedCalls++
    if (changes) this.addChanges(changes)
    if (changes?.files.length) this.lastChange = command === undefined ? 'after' : 'during'
  }

  summary(): TurnSummary {
    const { isIncomplete, skipsIgnored, failedCalls, lastChange } = this
    const all = [...this.files].flatMap(([path, history]) => summarize(path, history) ?? [])
    // A new folder is not listed if files in it are.
    const isFilled = ({ path }: FileSummary): boolean =>
      path.endsWith('/') && all.some((other) => other.path !== path && other.path.startsWith(path))
    const files = all.filter((file) => !isFilled(file))
    const commands = [...this.commands.values()]
    const hasBoth = files.length > 0 && commands.length > 0
    return { files, isIncomplete, skipsIgnored, commands, failedCalls, ...(hasBoth && { lastChange }) }
  }

  private addChanges({ files, omitted, isIncomplete, skipsIgnored }: Changes): void {
    this.isIncomplete ||= Boolean(isIncomplete ?? omitted)
    this.skipsIgnored ||= Boolean(skipsIgnored)
    for (const change of files) {
      const { path, kind, from, to } = change
      const file = this.files.get(path) ?? startHistory(kind === 'created' ? ABSENT : from)
      this.files.set(path, file)
      file.current = kind === 'deleted' ? ABSENT : to
      file.lines = file.linesAt.get(file.current) ?? sum(file.lines, change)
      if (file.current !== undefined) file.linesAt.set(file.current, file.lines)
      file.isOnlyWritten &&= kind === 'written'
    }
  }
}

/** A pure fold of a session's events into the summaries of its turns. */
export class TurnSummarizer {
  /** It starts after the last turn's end, since a subagent may work on between turns. */
  private effects = new TurnEffects()

  /** Returns a summary at the end of each turn that used the workspace. */
  apply(event: SessionEvent): TurnSummary | undefined {
    this.effects.apply(event)
    if (event.type !== 'turn/end' && event.type !== 'session/rewound') return undefined
    const { effects } = this
    this.effects = new TurnEffects()
    return event.type === 'turn/end' && !effects.isEmpty ? effects.summary() : undefined
  }
}
