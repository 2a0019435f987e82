import { realpathSync } from 'node:fs'
import type { Plugin } from '@deepseek-ai/cordis'
import { ReinsError } from '../../util/errors.ts'
import type { Layer } from '../config/layer.ts'
import { Runtime, warningsOf } from '../runtime/runtime.ts'

type Warn = (text: string) => void

export interface RuntimeHandle {
  readonly runtime: Runtime
  /** Stops the runtime if this was its last handle. A second call does nothing. */
  release(): Promise<void>
}

/** What every runtime of a manager starts from. */
export interface RuntimeSettings {
  readonly home: string
  readonly layers: readonly Layer[]
  /** Loaded after the rows. */
  readonly plugins: readonly Plugin[]
}

interface Shared {
  readonly starting: Promise<Runtime>
  /** What plugins said while they loaded, which each later user should hear too. */
  readonly early: string[]
  readonly users: Set<{ readonly warn: Warn }>
}

/** A plugin that can't start may be a guard or a store, so the runtime doesn't go on without it. */
async function addPlugins(runtime: Runtime, plugins: readonly Plugin[]): Promise<Runtime> {
  try {
    for (const plugin of plugins) {
      const fiber = await runtime.ctx.plugin(plugin, undefined)
      const missing = Object.keys(fiber.inject).find((service) => !runtime.ctx.get(service))
      if (missing)
        throw new ReinsError(
          'BAD_CONFIG',
          `the plugin ${fiber.name} needs the service ${missing}, which no row provides`,
        )
    }
    return runtime
  } catch (error) {
    await runtime.stop()
    throw error
  }
}

/** One runtime for each workspace, since a project's files decide its rows, for as long as something uses it. */
export class Runtimes {
  private readonly settings: RuntimeSettings
  private readonly byWorkspace = new Map<string | symbol, Shared>()
  private readonly onPluginWarning: Warn

  /** `onPluginWarning` hears once each thing that the plugins of any workspace log as a warning. */
  constructor(settings: RuntimeSettings, onPluginWarning: Warn) {
    this.onPluginWarning = onPluginWarning
    this.settings = settings
  }

  /**
   * `warn` hears the runtime's warnings: at once those of its start, and then new ones until the release. With
   * `ownLayers`, the runtime is shared with nobody.
   */
  async acquire(folder: string, warn: Warn, ownLayers: readonly Layer[] = []): Promise<RuntimeHandle> {
    const cwd = realpathSync(folder)
    const key = ownLayers.length > 0 ? Symbol(cwd) : cwd
    const shared = this.byWorkspace.get(key) ?? this.start(key, cwd, ownLayers)
    const user = { warn }
    shared.users.add(user)
    const runtime = await shared.starting
    for (const text of [...warningsOf(runtime.composition), ...shared.early]) warn(text)
    const release = async (): Promise<void> => {
      if (!shared.users.delete(user) || shared.users.size > 0) return
      this.byWorkspace.delete(key)
      await runtime.stop()
    }
    return { runtime, release }
  }

  private start(key: string | symbol, cwd: string, ownLayers: readonly Layer[]): Shared {
    const early: string[] = []
    const users: Shared['users'] = new Set()
    let hear: Warn = (text) => void early.push(text)
    const { home, layers, plugins } = this.settings
    const starting = Runtime.start({ home, cwd }, [...layers, ...ownLayers], (text) => {
      this.onPluginWarning(text)
      hear(text)
    }).then((runtime) => addPlugins(runtime, plugins))
    starting.then(
      () => (hear = (text) => users.forEach(({ warn }) => warn(text))),
      // So that the next try reads the files again.
      () => this.byWorkspace.delete(key),
    )
    const shared = { starting, early, users }
    this.byWorkspace.set(key, shared)
    return shared
  }
}
