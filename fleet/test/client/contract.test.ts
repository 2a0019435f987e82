import { copyFileSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type SessionManager, workspaceOf } from 'reins'
import { sessionClientContract } from 'reins/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { connectFleet } from '../../src/index.ts'
import { startWorker } from '../../src/worker/worker.ts'
import { freshSettings, missingServers } from '../support/fleet.ts'
import { commitAll } from './support.ts'

// A worker costs more to start than a check to run. So all share one, which reads its home anew for each session,
// and a manager.
describe.skipIf(missingServers)('the client contract', () => {
  let workerHome: string
  let manager: SessionManager

  beforeAll(async () => {
    workerHome = realpathSync(mkdtempSync(join(tmpdir(), 'reins-test-')))
    const settings = await freshSettings()
    // The checks read the session's files, which last as long as its drive.
    const worker = await startWorker(settings, { home: workerHome, idleSeconds: 600, graceSeconds: 0 })
    manager = await connectFleet(settings, { home: workerHome, patienceMs: 60_000 })
    return async () => {
      await Promise.all([manager.close(), worker.stop()])
      rmSync(workerHome, { recursive: true, force: true, maxRetries: 5 })
    }
  })

  async function deleteAll() {
    for (const { id } of await manager.list()) await manager.delete(id)
  }

  async function harnessFor({ home, cwd }) {
    for (const name of ['config.yaml', 'credentials']) copyFileSync(join(home, name), join(workerHome, name))
    return {
      create: async () => (await manager.create({ cwd: commitAll(cwd) })).id,
      connect: (id) => manager.connect(id),
      folderOf: (id) => workspaceOf(manager.store, id),
      close: deleteAll,
    }
  }

  test.for(sessionClientContract.map(({ name, run }) => [name, run] as const))('%s', async ([, run]) => {
    await expect(run(harnessFor)).resolves.toBeUndefined()
  })
})
