// The architecture as rules: which folder may import which.
import { isBuiltin } from 'node:module'
import { posix } from 'node:path'

const PUBLIC_API = 'src/core/index.ts'
/**
 * A stock plugin declares its events on this file, where an outside one writes `declare module 'reins'`. TypeScript
 * loses declarations if some go through the index and some don't.
 */
const SESSION_EVENTS = 'src/core/session/events.ts'

/**
 * The layers, from the top. A file imports from its own layer and from those below it.
 *
 * - `path`: with `/*`, each folder in it is a layer of its own, and none imports another but those in `starts`.
 * - `only`: all that it may import from outside itself. Packages are free, unless `packages` is false.
 * - `never`: what it may not import, though it is below. `except` names files that it may.
 * - `above`: a file above it that it may import all the same.
 * - `typesOnly`: what it may import only with `import type`.
 * - `private`: a folder inside it that no other layer imports.
 * - `pure`: it loads no module of Node, not even through other files, so a browser can run it.
 */
export const LAYERS = [
  { path: 'examples', only: ['reins', 'reins/testing'], packages: false },
  { path: 'fleet/src', only: ['reins', 'reins/batch', 'reins/testing'] },
  { path: 'web', only: ['src/protocol'] },
  { path: 'src/index.ts' },
  { path: 'src/batch.ts' },
  {
    path: 'src/frontends/*',
    starts: ['src/frontends/cli'],
    never: ['src/plugins', 'src/storage'],
    except: ['src/storage/index.ts'],
    typesOnly: ['src/core'],
  },
  // The host hands the package's exports to outside plugins that import `reins`.
  { path: 'src/host', above: 'src/index.ts' },
  { path: 'src/testing' },
  { path: 'src/protocol', pure: true },
  { path: 'src/plugins/*', only: [PUBLIC_API, 'src/util'] },
  { path: 'src/providers' },
  { path: 'src/storage', private: 'src/storage/jsonl' },
  { path: 'src/core' },
  { path: 'src/util' },
]

export const isInside = (path, folder) => path === folder || path.startsWith(`${folder}/`)
const isInAny = (path, folders = []) => folders.some((folder) => isInside(path, folder))

/** A file's layer, with its `rank` in the list and its `home`, which is its own folder where the path has a star. */
function layerOf(file) {
  const rank = LAYERS.findIndex(({ path }) => isInside(file, path.replace(/\/\*$/, '')))
  if (rank < 0) return undefined
  const layer = LAYERS[rank]
  return { ...layer, rank, home: file.split('/', layer.path.split('/').length).join('/') }
}

/** The rule that one import breaks, if any, as its name and an explanation. */
function brokenBy({ file, specifier, target, isTypeOnly, isAugmentation }) {
  const from = layerOf(file)
  const only = ['only', `${from.home} imports only ${from.only?.join(' and ')}`]
  if (!target) {
    if (/^reins(\/|$)/.test(specifier))
      return from.only?.includes(specifier) ? undefined : ['only', 'the package does not import itself by name']
    return from.packages === false && !isBuiltin(specifier) ? only : undefined
  }
  if (isInside(target, from.home) || target === from.above) return undefined
  if (isAugmentation && isInside(file, 'src/plugins') && target === SESSION_EVENTS) return undefined
  const to = layerOf(target)
  if (from.only && !isInAny(target, from.only)) return only
  if (!to) return target === 'package.json' ? undefined : ['layer', 'it is in no layer']
  if (to.rank < from.rank) return ['upward', `${to.home} is above ${from.home}`]
  if (to.rank === from.rank && !isInAny(file, from.starts))
    return ['sibling', `the folders of ${posix.dirname(from.path)} don't import each other`]
  if (to.private && isInside(target, to.private)) return ['private', `only ${to.home} imports ${to.private}`]
  if (isInAny(target, from.never) && !isInAny(target, from.except))
    return ['never', `${from.home} doesn't import the files of ${to.home}`]
  if (isInAny(target, from.typesOnly) && !isTypeOnly)
    return ['types', `${from.home} imports only types from ${to.home}`]
  return undefined
}

/** The shortest way from `start` to a node that `isGoal` accepts, both ends included. */
function pathTo(start, nextOf, isGoal) {
  const paths = new Map([[start, [start]]])
  for (const [node, path] of paths) {
    if (isGoal(node)) return path
    for (const next of nextOf(node)) if (!paths.has(next)) paths.set(next, [...path, next])
  }
  return undefined
}

function groupBy(items, keyOf) {
  const groups = new Map()
  for (const item of items) {
    const key = keyOf(item)
    if (!groups.has(key)) groups.set(key, [])
    groups.get(key).push(item)
  }
  return groups
}

const nameOf = ({ target, specifier }) => target ?? specifier
const violation = (found, rule, why) => ({ ...found, rule, message: `imports ${nameOf(found)}, but ${why}` })

function impureImports(imports) {
  const loaded = imports.filter(({ isTypeOnly }) => !isTypeOnly)
  const byFile = groupBy(loaded, ({ file }) => file)
  return loaded.flatMap((found) => {
    const { pure, home } = layerOf(found.file)
    // An import inside the layer is left out, because the file that it names is checked too.
    if (!pure || isInside(nameOf(found), home)) return []
    const path = pathTo(nameOf(found), (file) => byFile.get(file)?.map(nameOf) ?? [], isBuiltin)
    return path ? violation(found, 'pure', `${home} loads nothing of Node (${path.join(' > ')})`) : []
  })
}

/** Of each circle of folders, it blames the direction with the fewest imports, which is the likeliest mistake. */
function circularImports(imports) {
  const foldersOf = ({ file, target }) => [posix.dirname(file), posix.dirname(target)]
  const crossing = imports.filter((found) => found.target && new Set(foldersOf(found)).size === 2)
  const edges = [...groupBy(crossing, (found) => foldersOf(found).join('\0')).values()]
  const accepted = new Map()
  const nextOf = (folder) => accepted.get(folder) ?? []
  return edges
    .toSorted((a, b) => b.length - a.length)
    .flatMap((edge) => {
      const [from, to] = foldersOf(edge[0])
      const back = pathTo(to, nextOf, (folder) => folder === from)
      if (back) return edge.map((found) => violation(found, 'circle', `that closes ${[from, ...back].join(' > ')}`))
      accepted.set(from, [...nextOf(from), to])
      return []
    })
}

/** Checks all files and their imports. Each violation has a `file`, a `line`, a `rule` and a `message`. */
export function violationsOf(files, imports) {
  const violations = files
    .filter((file) => !layerOf(file))
    .map((file) => ({ file, line: 1, rule: 'layer', message: 'is in no layer' }))
  const layered = imports.filter(({ file }) => layerOf(file))
  const allowed = []
  for (const found of layered) {
    const broken = brokenBy(found)
    if (broken) violations.push(violation(found, ...broken))
    else if (found.target !== layerOf(found.file).above) allowed.push(found)
  }
  return [...violations, ...impureImports(layered), ...circularImports(allowed)]
}
