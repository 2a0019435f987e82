import { workspaceOf } from 'reins'
import { sessionClientContract } from 'reins/testing'
import { test } from 'vitest'
import { connectFleet } from '../../src/index.ts'
import { startWorker } from '../../src/worker/worker.ts'
import { freshSettings } from '../support/fleet.ts'
import { commitAll } from './support.ts'

// Most of a check's time goes to waiting for the servers, so several run at once.
test.concurrent.for(sessionClientContract.map(({ name, run }) => [name, run] as const))(
  '%s',
  async ([, run], context) => {
    const settings = await freshSettings(context)
    await run(async ({ home, cwd }) => {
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
    })
  },
)
