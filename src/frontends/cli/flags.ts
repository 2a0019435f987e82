import { parse, resolve } from 'node:path'
import type { Layer } from '../../host/config/layer.ts'
import type { ModelChoice } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { looksLikePath } from '../../util/paths.ts'
import { existsSync } from 'node:fs'
import { tryParseJson } from '../../util/values.ts'
import type { Mode } from '../../protocol/display.ts'

/** The flags that patch rows. */
export interface RowFlags {
  readonly profile?: string
  readonly plugin?: readonly string[]
  readonly set?: readonly string[]
  readonly mode?: Mode
  readonly allow?: readonly string[]
  readonly ask?: readonly string[]
  readonly deny?: readonly string[]
  readonly maxSteps?: number
  readonly maxCost?: number
  readonly until?: string
}

function layerOf(flag: string, [id = '', ...path]: readonly string[], value: unknown): Layer[] {
  if (value === undefined) return []
  const patch = path.reduceRight((inner: unknown, key) => ({ [key]: inner }), value)
  return [{ patches: { [id]: patch }, locate: () => flag, folder: resolve('.'), isFlag: true }]
}

function pluginLayer(name: string): Layer[] {
  const isFile = looksLikePath(name) || existsSync(name)
  const layers = layerOf(
    `--plugin ${name}`,
    [isFile ? parse(name).name : name, 'use'],
    isFile && !looksLikePath(name) ? `./${name}` : name,
  )
  return layers.map((layer) => ({ ...layer, isNamedByFile: true }))
}

function settingLayer(text: string): Layer[] {
  const [, path, value = ''] = /^([^=]+)=([^]*)$/.exec(text) ?? []
  if (!path)
    throw new ReinsError('USAGE', '--set takes ROW.KEY=VALUE or ROW=false, as in --set retry.patienceSeconds=60')
  return layerOf(`--set ${path}`, path.split('.'), tryParseJson(value) ?? value)
}

/** The flags that choose the model, without the others. */
export function choiceOf({ model, baseUrl, contextWindow, effort, images }: ModelChoice): ModelChoice {
  return { model, baseUrl, contextWindow, effort, images }
}

/** Turns flags into configuration layers, which come after every file. */
export function layersOf(flags: RowFlags): Layer[] {
  return [
    ...layerOf('--profile', ['profile'], flags.profile),
    ...(flags.plugin ?? []).flatMap(pluginLayer),
    ...(flags.set ?? []).flatMap(settingLayer),
    ...layerOf('--mode', ['permissions', 'mode'], flags.mode),
    ...layerOf('--allow', ['permissions', 'grant'], flags.allow),
    ...layerOf('--ask', ['permissions', 'ask'], flags.ask),
    ...layerOf('--deny', ['permissions', 'deny'], flags.deny),
    ...layerOf('--max-steps', ['max-steps', 'limit'], flags.maxSteps),
    ...layerOf('--max-cost', ['max-cost', 'limit'], flags.maxCost),
    ...layerOf('--until', ['until', 'command'], flags.until),
  ]
}

/** `--worktree` takes the next word. If that is the only one and reads as a prompt, it is given back. */
export function separateWorktree<Flags extends { readonly worktree?: boolean | string }>(
  words: readonly string[],
  flags: Flags,
): [words: readonly string[], flags: Flags] {
  const { worktree } = flags
  const isPrompt = typeof worktree === 'string' && words.length === 0 && /[^!-~]|^\/[\w:-]+$/.test(worktree)
  return isPrompt ? [[worktree], { ...flags, worktree: true }] : [words, flags]
}
