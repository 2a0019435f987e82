// The folder and the model of a new session.
import { realpathSync, statSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { parseModel } from '../../protocol/display.ts'
import type { ModelChoice } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { absolutePath } from '../../util/paths.ts'

/** The real path of a folder that a request names. By default it is the server's own. */
export function folderAt(given = process.cwd()): string {
  const cwd = /^~(\/|$)/.test(given) ? absolutePath(given, '/') : given
  if (!isAbsolute(cwd))
    throw new ReinsError('USAGE', `cwd must be an absolute path or start with ~/, which "${cwd}" is not`)
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
    throw new ReinsError('USAGE', `there is no folder ${cwd}`)
  return realpathSync(cwd)
}

/** The server's flags describe its own model. Another model of the same provider takes only the address from them. */
export function choiceFor(flags: ModelChoice, model: string | undefined): ModelChoice {
  if (model === undefined || model === flags.model) return flags
  const isSameProvider = flags.model !== undefined && parseModel(flags.model).provider === parseModel(model).provider
  return { model, baseUrl: isSameProvider ? flags.baseUrl : undefined }
}
