import { workspaceOf } from 'reins'
import { sessionClientContract } from 'reins/testing'
import { expect, test } from 'vitest'
import { connectFleet } from '../../src/index.ts'
import type { FleetSettings } from '../../src/settings/settings.ts'
import { startWorker } from '../../src/worker/worker.ts'
import { freshSettings } from '../support/fleet.ts'
import { commitAll } from './support.ts'

async function harnessFor(settings: FleetSettings, { home, cwd }) {
  const [worker, manager] = await Promise.all([
    // The checks read the session's files, which last as long as its drive.
    startWorker(settings, { home, idleSeconds: 600, graceSeconds: 0 }),
    connectFleet(settings, { home, patienceMs: 60_000 }),
  ])
  return {
    create: async () => (await manager.create({ cwd: commitAll(cwd) })).id,
    connect: (id) => manager.connect(id),
    folderOf: (id) => workspaceOf(manager.store, id),
    close: () => Promise.all([manager.close(), worker.stop()]),
  }
}

const checks = sessionClientContract.map(({ name, run }) => [name, run] as const)

// Much of a check's time goes to waiting for the servers, so several run at once.
test.concurrent.for(checks)('%s', { timeout: 120_000 }, async ([, run], context) => {
  const settings = await freshSettings(context)
  await expect(run((place) => harnessFor(settings, place))).resolves.toBeUndefined()
})
