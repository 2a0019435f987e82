import { createHash } from 'node:crypto'
import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { readJsonIfSound, writePrivateJson } from '../../kernel/files.ts'
import { absolutePath } from '../../kernel/paths.ts'
import { isRecord, stated } from '../../kernel/values.ts'
import type { Settings } from '../stock.ts'
import type { Source } from './sources.ts'

/** A project's file, split into what can only make reins more careful and what needs the person's trust. */
export interface Vetted extends Source {
  readonly harmless: Settings
  readonly gated: Settings
  readonly digest: string
  readonly state: 'trusted' | 'new' | 'changed'
}

const trustFile = (home: string): string => join(home, 'trust.json')

function readTrust(home: string): Settings {
  const trust = readJsonIfSound(trustFile(home))
  return isRecord(trust) ? trust : {}
}

function split({ permissions, ...rest }: Settings): Pick<Vetted, 'harmless' | 'gated'> {
  if (!isRecord(permissions)) return { harmless: {}, gated: stated({ ...rest, permissions }) }
  const { deny, ask, ...looser } = permissions
  const stricter = stated({ deny, ask })
  return {
    harmless: Object.keys(stricter).length > 0 ? { permissions: stricter } : {},
    gated: Object.keys(looser).length > 0 ? { ...rest, permissions: looser } : rest,
  }
}

/** The plugins and bundles that these settings name. */
function namedIn(value: unknown): unknown[] {
  return isRecord(value) ? [value.use, value.bundles, ...Object.values(value).map(namedIn)].flat() : []
}

function digestOf(gated: Settings, folder: string): string {
  const hash = createHash('sha256').update(JSON.stringify(gated))
  for (const name of namedIn(gated)) {
    const path = typeof name === 'string' ? absolutePath(name, folder) : undefined
    if (path && statSync(path, { throwIfNoEntry: false })?.isFile()) hash.update(readFileSync(path))
  }
  return hash.digest('hex')
}

/** Trust is in what the files said, not in the folder: a pull, or the agent itself, can change them afterwards. */
export function vet(sources: readonly Source[], home: string): Vetted[] {
  const trust = sources.length > 0 ? readTrust(home) : {}
  return sources.map((source) => {
    const parts = split(source.layer.patches)
    const digest = digestOf(parts.gated, source.layer.folder)
    const isTrusted = Object.keys(parts.gated).length === 0 || trust[source.file] === digest
    return { ...source, ...parts, digest, state: isTrusted ? 'trusted' : source.file in trust ? 'changed' : 'new' }
  })
}

export function recordTrust(files: readonly Vetted[], home: string, isTrusted: boolean): void {
  const changes = files.map(({ file, digest }) => [file, isTrusted ? digest : undefined] as const)
  writePrivateJson(trustFile(home), { ...readTrust(home), ...Object.fromEntries(changes) })
}
