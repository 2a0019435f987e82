import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { echo, serve, workspace } from '../support/system.ts'

test('compiled code is kept, used again, and replaced if it is damaged', async () => {
  const [model, { reins, home }] = [await serve(echo), workspace()]
  const expectRun = async () =>
    expect(await reins(['run', ...model.flags, 'hi'])).toMatchObject({ code: 0, stdout: 're: hi\n' })
  await expectRun()
  const folder = join(home, 'cache/code')
  const path = join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('-reins'))!,
  )
  const sound = readFileSync(path)
  expect(statSync(path).mode & 0o777).toBe(0o600)

  await expectRun()
  expect(readFileSync(path).equals(sound)).toBe(true)

  // V8 would take this, since its header is whole.
  const damaged = Buffer.from(sound).fill(7, 1000)
  for (const bytes of [damaged, Buffer.alloc(0)]) {
    writeFileSync(path, bytes)
    await expectRun()
    expect(readFileSync(path).equals(bytes)).toBe(false)
  }

  rmSync(folder, { recursive: true })
  writeFileSync(folder, '')
  await expectRun()
})

test('a command that needs no home makes none', async () => {
  const { reins, home } = workspace()
  const env = { REINS_HOME: join(home, 'absent') }
  expect((await reins(['--version'], { env })).code).toBe(0)
  expect(existsSync(env.REINS_HOME)).toBe(false)
})
