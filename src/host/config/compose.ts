import { realpathSync } from 'node:fs'
import { nearest } from '../../util/nearest.ts'
import { isRecord } from '../../util/values.ts'
import { settingsFolderOf } from '../../util/worktree-paths.ts'
import { BUNDLES } from './stock.ts'
import { findMistake } from './check.ts'
import { type Layer, mistakeAt } from './layer.ts'
import { resolveProfile } from './profile.ts'
import { Row } from './row.ts'
import { projectSources, type Reporter, type Source, userSources } from './sources.ts'
import { layersInForce, gateSwitches } from './switches.ts'
import { checkTrust, type ProjectFile } from './trust.ts'

export interface Place {
  readonly home: string
  readonly cwd: string
}

/** The rows that reins would load in a folder, with their settings. Working it out runs no plugin's code. */
export interface Composition extends Place {
  readonly profile: string
  readonly rows: readonly Row[]
  readonly projectFiles: readonly ProjectFile[]
  readonly warnings: readonly string[]
  readonly notes: readonly string[]
}

function adviceOnRow(id: string, rows: ReadonlyMap<string, Row>): string {
  const meant = nearest(id, [...rows.keys(), 'profile', 'profiles'])
  return meant ? `Did you mean "${meant}"?` : 'A row of your own needs "use", and "reins config" lists the others.'
}

function applyLayer(rows: Map<string, Row>, layer: Layer): void {
  for (const [id, patch] of Object.entries(layer.patches)) {
    if (patch === undefined) continue
    const place = layer.locate([id])
    const taken = layer.isNamedByFile && rows.get(id)
    if (taken)
      throw mistakeAt(
        place,
        [id],
        `is already a row (${taken.origin}). Rename the file, or replace that row with "use" in config.yaml`,
      )
    if (!rows.has(id) && isRecord(patch) && 'use' in patch) rows.set(id, new Row(id, place))
    const row = rows.get(id)
    if (!row) throw mistakeAt(place, [id], `is not a known key. ${adviceOnRow(id, rows)}`)
    row.patch(patch, layer)
    if (layer.isFlag && isRecord(patch) && row.state === 'off')
      throw mistakeAt(place, [id], `is turned off (${row.origin})`)
  }
}

function check(row: Row, rows: ReadonlyMap<string, Row>): void {
  const { id, stock, settings, state } = row
  if (!stock || (Object.keys(settings).length === 0 && !(stock.required && state === 'on'))) return
  if (!stock.keys) throw mistakeAt(row.originOf([]), [id], `takes no settings. To turn it off, write "${id}: false"`)
  const mistake =
    findMistake(settings, {
      type: 'object',
      properties: stock.keys,
      required: stock.required ?? [],
    }) ?? stock.check?.(settings)
  if (mistake) throw mistakeAt(row.originOf(mistake.path), [id, ...mistake.path], mistake.problem)
  if (stock.needs && state === 'on' && rows.get(stock.needs)?.state !== 'on') {
    throw mistakeAt(row.originOf([]), [id], `needs the row ${stock.needs}, which is turned off`)
  }
}

export async function projectFilesOf(
  { home, cwd }: Place,
  reporter: Reporter,
  ofUser?: readonly Source[],
): Promise<ProjectFile[]> {
  const sources = await projectSources(settingsFolderOf(realpathSync(cwd), home), home, reporter)
  const isDisabling = sources.some(({ switches }) => switches?.disablesHooks)
  return checkTrust(isDisabling ? gateSwitches(sources, ofUser ?? (await userSources(home, reporter))) : sources, home)
}

/** The profile's bundles, patched by the person's files, then the project's, then `last`. */
export async function compose(place: Place, last: readonly Layer[]): Promise<Composition> {
  const { home } = place
  const cwd = realpathSync(place.cwd)
  const [warnings, notes]: [string[], string[]] = [[], []]
  const reporter = { warn: (text: string) => void warnings.push(text), note: (text: string) => void notes.push(text) }
  const ofUser = await userSources(home, reporter)
  const projectFiles = await projectFilesOf(place, reporter, ofUser)
  const profile = await resolveProfile([...layersInForce(ofUser, projectFiles, reporter.note), ...last])

  const rows = new Map<string, Row>()
  for (const [bundle, stockRows] of Object.entries(BUNDLES)) {
    const isIn = profile.stockBundles.includes(bundle)
    const origin = isIn ? `bundle ${bundle}` : `the profile ${profile.name} has no bundle ${bundle}`
    for (const [id, stock] of Object.entries(stockRows)) rows.set(id, new Row(id, origin, stock, isIn))
  }
  for (const layer of profile.layers) applyLayer(rows, layer)
  for (const row of rows.values()) check(row, rows)
  return { home, cwd, profile: profile.name, rows: [...rows.values()], projectFiles, warnings, notes }
}
