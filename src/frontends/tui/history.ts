import type { SessionManager, WorkspaceInfo } from '../../host/sessions/types.ts'
import { readJsonIfSound, writePrivateFile } from '../../util/files.ts'
import { statePath, workspaceName } from '../../util/home.ts'

const MAX_ENTRIES = 500
/** As many as the editor's ↑ keeps. */
const LATEST_ENTRIES = 100
const MAX_LENGTH = 10_000

/** What the person has typed in a workspace, the oldest first. */
export class PromptHistory {
  private readonly path: string
  private readonly manager: SessionManager
  private readonly cwd: string
  /** With those that are too long to save, or not saved yet. */
  private readonly typedHere: string[] = []
  private workspace: Promise<WorkspaceInfo> | undefined

  constructor(manager: SessionManager, cwd: string) {
    this.manager = manager
    this.cwd = cwd
    this.path = statePath(manager.home, 'cache', 'prompts', `${workspaceName(cwd)}.json`)
  }

  latest(): string[] {
    return this.read().slice(-LATEST_ENTRIES)
  }

  /** With what other terminals have added since the start. A prompt may be in it twice. */
  all(): string[] {
    return [...this.read(), ...this.typedHere]
  }

  /** Provider keys are blanked first. */
  async add(typed: string): Promise<void> {
    if (typed === '') return
    this.typedHere.push(typed)
    if (typed.length > MAX_LENGTH) return
    try {
      this.workspace ??= this.manager.workspace(this.cwd)
      const text = (await this.workspace).redact(typed)
      const entries = [...this.read().filter((entry) => entry !== text), text]
      writePrivateFile(this.path, JSON.stringify(entries.slice(-MAX_ENTRIES)))
    } catch {
      // The history can do without an entry. A full disk is reported by the log, which matters more.
    }
  }

  private read(): string[] {
    const saved = readJsonIfSound(this.path)
    return Array.isArray(saved) ? saved.filter((entry) => typeof entry === 'string') : []
  }
}
