import { expect, onTestFinished, test } from 'vitest'
import { objectionTo } from '../../src/testing/chat-rules.ts'
import { serveFlakyModel } from '../support/flaky-model.mjs'
import { workspace } from '../support/system.ts'

test('2,000 steps in a 32K window finish, though one request in five fails', { timeout: 180_000 }, async () => {
  const model = await serveFlakyModel({ steps: 2000, window: 32_768, check: objectionTo, onStep: undefined })
  onTestFinished(() => void model.close())
  const { reins, logged, configure, id } = workspace({ 'data.txt': model.data })
  configure(model.config)
  const { code, stdout } = await reins(['run', ...model.flags, 'read data.txt piece by piece'])
  expect([code, stdout]).toEqual([0, 'All read.\n'])

  const { seen } = model
  const compactions = logged('history/compacted').length
  expect(seen).toMatchObject({ steps: 2000, refusals: [], overflows: 0 })
  expect(seen.faults / seen.requests).toBeGreaterThan(0.17)
  expect(new Set(logged('request/retry').map(({ failure }) => failure.code))).toEqual(
    new Set(['RATE_LIMIT', 'SERVER', 'CONNECTION_LOST', 'BAD_RESPONSE', 'TIMEOUT']),
  )
  // The server's own view: every request, the summaries too, extended the last one unless a compaction came between.
  expect(compactions).toBeGreaterThan(10)
  expect(seen.brokenPrefixes).toBe(compactions)
  const misses = logged('usage/spent').flatMap(({ miss }) => miss?.causes ?? [])
  expect(misses.map(({ plugin }) => plugin)).toEqual(Array(compactions).fill('compaction'))

  expect([logged('turn/end').length, logged('tool/result').length]).toEqual([1, 1999])
  expect((await reins(['sessions', 'verify', id()])).stdout).toContain('is sound')
})
