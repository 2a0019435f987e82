import { createSessionManager } from 'reins'
import { expect, onTestFinished, test } from 'vitest'
import { serve, workspace } from '../support/system.ts'

test("a !command's note outlives its process, and waits for a prompt without being called unrun input", async () => {
  const { home, cwd, reins } = workspace()
  const { baseUrl, flags, requests } = await serve([{ text: 'Seen.' }])
  const manager = createSessionManager({ home })
  onTestFinished(async () => void (await manager.close()))
  const client = await manager.create({ cwd, choice: { model: 'compatible/test', baseUrl } })
  await client.runShell('echo earlier')
  await manager.close()

  const { stderr } = await reins(['run', '--resume', client.id, ...flags])
  expect(stderr).toContain('nothing to carry on with')
  expect(stderr).not.toMatch(/runs too|did not run/)
  await reins(['run', '--resume', client.id, 'look', ...flags])
  expect(requests.map(({ body }) => JSON.stringify(body.messages))).toEqual([expect.stringContaining('$ echo earlier')])
})
