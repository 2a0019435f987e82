import { cpSync, mkdirSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { JsonlStore } from 'reins'
import { expect, test } from 'vitest'
import { echo, serve, workspace } from '../support/system.ts'

/** A store with 1,000 workspaces, which has been asked after enough absent sessions to keep a list of all ids. */
async function crowded() {
  const place = workspace()
  const store = new JsonlStore(place.home)
  const create = async (id: string, cwd: string) =>
    (await new JsonlStore(place.home).create({ id, cwd, createdAt: 1 })).close()
  await create('early', '/work/early')
  for (let n = 0; n < 1000; n++) mkdirSync(store.layout.folderFor(`/work/${n}`))
  const askOften = async () => {
    for (let n = 0; n < 20; n++) expect(await store.info(`absent${n}`)).toBeUndefined()
    expect(store.layout.census.rulesOut('absent')).toBe(true)
  }
  await askOften()
  return { ...place, store, create, askOften }
}

test('among many workspaces, an id is still taken only once', async () => {
  const { store, create } = await crowded()
  await create('late', '/work/1')
  expect(store.layout.census.rulesOut('absent')).toBe(true)
  for (const id of ['early', 'late'])
    await expect(create(id, '/work/2')).rejects.toMatchObject({ code: 'SESSION_EXISTS' })
  await store.delete('late')
  expect(await store.info('late')).toBeUndefined()
  await create('late', '/work/2')
  expect(await store.info('late')).toMatchObject({ cwd: '/work/2' })
})

test("among many workspaces, another process's session is seen at once, even if the cache was deleted", async () => {
  const { store, reins, home, cwd, askOften } = await crowded()
  const { flags } = await serve(echo)
  for (const isDeleted of [false, true]) {
    await askOften()
    if (isDeleted) rmSync(join(home, 'cache'), { recursive: true })
    await reins(['run', ...flags, 'hello'])
    const id = (await store.newest(cwd))!
    expect(await store.info(id)).toMatchObject({ id, cwd })
  }
})

test('among many workspaces, a log that was copied by hand opens, and is never written over', async () => {
  const { store, create } = await crowded()
  const path = store.locate('early')
  cpSync(path, join(dirname(path), 'copy.jsonl'))
  await expect(create('copy', '/work/early')).rejects.toMatchObject({ code: 'SESSION_EXISTS' })
  expect(await store.resolve('copy')).toBe('copy')
  expect(await store.header('copy')).toMatchObject({ cwd: '/work/early' })
})
