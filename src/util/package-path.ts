import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

/** The path of a file that comes with reins, wherever that is installed. */
export const packagePath = (...names: string[]): string =>
  join(dirname(createRequire(import.meta.url).resolve('reins/package.json')), ...names)
