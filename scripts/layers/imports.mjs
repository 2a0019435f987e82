// Finds the source files of a tree, and what each imports.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { posix } from 'node:path'
import { parseSync, Visitor } from 'vite'

export function sourceFiles() {
  return ['src', 'web', 'examples', 'fleet/src']
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => posix.join(folder, name)))
    .filter((file) => /\.([cm]?[jt]s|[jt]sx)$/.test(file) && !file.includes('/node_modules/'))
}

/** Every way in which a file names another module. `target` is the path of a relative one, from the tree's root. */
export function importsOf(file) {
  const text = readFileSync(file, 'utf8')
  const imports = []
  const add = (source, isTypeOnly, isAugmentation = false) => {
    const specifier = source?.value
    if (typeof specifier !== 'string') return
    const target = specifier.startsWith('.') ? posix.join(posix.dirname(file), specifier) : undefined
    imports.push({
      file,
      line: text.slice(0, source.start).split('\n').length,
      specifier,
      target,
      isTypeOnly,
      isAugmentation,
    })
  }
  const addExport = ({ source, exportKind }) => add(source, exportKind === 'type')
  new Visitor({
    // `import { type A }` still loads the module, so only `import type` counts as a type.
    ImportDeclaration: ({ source, importKind }) => add(source, importKind === 'type'),
    ExportNamedDeclaration: addExport,
    ExportAllDeclaration: addExport,
    ImportExpression: ({ source }) => add(source, false),
    TSImportType: ({ source }) => add(source, true),
    TSModuleDeclaration: ({ id }) => add(id, true, true),
  }).visit(parseSync(file, text).program)
  return imports
}
