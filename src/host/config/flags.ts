import { existsSync } from 'node:fs'
import { parse, resolve } from 'node:path'
import type { Mode } from '../../core/approval/modes.ts'
import { ReinsError } from '../../util/errors.ts'
import { looksLikePath } from '../../util/paths.ts'
import { tryParseJson } from '../../util/values.ts'
import type { Layer } from './layer.ts'

/**
 * What the flags of `reins run` with these names set, as JSON. They override every configuration file.
 *
 * @example
 * const flags: ConfigFlags = { mode: 'workspace', deny: ['bash(git push)'], maxCost: 2, until: 'npm test' }
 */
export interface ConfigFlags {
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

/** Turns flags into configuration layers, which come after every file. */
export function layersOf(flags: ConfigFlags): Layer[] {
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

/** The same for flags that one session has to itself. Its limits cover its whole log, however often it is resumed. */
export function sessionLayersOf(flags: ConfigFlags): Layer[] {
  return [
    ...layersOf(flags),
    ...(flags.maxSteps === undefined ? [] : layerOf('--max-steps', ['max-steps', 'countsPast'], true)),
    ...(flags.maxCost === undefined ? [] : layerOf('--max-cost', ['max-cost', 'countsPast'], true)),
  ]
}
