import { LocalScheduler } from '../../host/batch/local.ts'
import { createSessionManager } from '../../host/sessions/manager.ts'
import { messageOf } from '../../util/errors.ts'
import { layersOf, type RowFlags } from './flags.ts'
import { runBatch } from './batch-command.ts'
import type { BatchFlags } from './batch-options.ts'

interface LocalFlags extends BatchFlags, RowFlags {
  readonly keepCheckouts?: boolean
}

/** `reins batch`. It returns the exit code. */
export function batch(file: string, flags: LocalFlags): Promise<number> {
  // The check and the budgets are each attempt's own, and reach it with its task.
  const layers = layersOf({ ...flags, until: undefined, maxSteps: undefined, maxCost: undefined })
  return runBatch(file, flags, async (run, note) => {
    const warnings = new Set<string>()
    const manager = createSessionManager({
      layers,
      canAsk: !flags.unattended,
      waitsForSubagents: true,
      // Every task loads the same plugins, and would repeat what they say.
      onWarning: (text) => {
        if (!warnings.has(text)) note(`Note: ${text}`)
        warnings.add(text)
      },
    })
    // While every task waits for a person, nothing else keeps the process alive.
    const keepAlive = setInterval(() => {}, 2 ** 30)
    try {
      // A mistake in the flags or the configuration is reported once, and not as the failure of every task.
      if (run.tasks.length > 0) await manager.workspace(run.folder.privatePath)
      await new LocalScheduler(run, { manager, note, keepCheckouts: flags.keepCheckouts }).runAll()
    } finally {
      clearInterval(keepAlive)
      for (const failure of await manager.close()) note(messageOf(failure))
    }
  })
}
