// Temporal runs workflows from one bundled file. Making it takes seconds, so the build does that.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { bundleWorkflowCode, DefaultLogger, type WorkflowBundle } from '@temporalio/worker'

/** The paths hold from `src` and from `dist`. */
const ENTRY = fileURLToPath(new URL('../../dist/worker/workflows.js', import.meta.url))
const BUNDLE = new URL('../../dist/worker/workflows.bundle.js', import.meta.url)

const bundle = (): Promise<WorkflowBundle> =>
  bundleWorkflowCode({ workflowsPath: ENTRY, logger: new DefaultLogger('ERROR') })

export async function writeWorkflowBundle(): Promise<void> {
  writeFileSync(BUNDLE, (await bundle()).code)
}

/** A package that was packed without its dependencies installed has no bundle, and makes one at each start. */
export async function workflowBundle(): Promise<WorkflowBundle> {
  return existsSync(BUNDLE) ? { code: readFileSync(BUNDLE, 'utf8') } : bundle()
}
