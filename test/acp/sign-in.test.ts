import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { repositoryIn } from '../support/review.ts'
import { workspace } from '../support/system.ts'
import { openTerminal } from '../support/tmux.ts'
import { editor, start } from './support.ts'

const menuOf = ({ configOptions }) => configOptions.find(({ id }) => id === 'model').options.map(({ value }) => value)

test('an editor with a terminal signs in there, and its menu then has the usable models', async (context) => {
  const place = workspace()
  const zed = await editor(place, [], { auth: { terminal: true } })
  const [inTerminal, withKey] = zed.offer.authMethods
  expect(inTerminal).toMatchObject({ type: 'terminal' })
  await expect(zed.open()).rejects.toMatchObject({ code: -32_000 })
  await expect(zed.agent.request('authenticate', { methodId: withKey.id })).rejects.toMatchObject({ code: -32_000 })

  const terminal = openTerminal(context, place)
  const command = `clear; reins acp --mode ask ${inTerminal.args.join(' ')}`
  terminal.type(command)
  await terminal.answer(/Sign in to which provider/, 'Escape')
  await terminal.shows(/Nothing was saved\.\s+\[1]/)
  expect(existsSync(join(place.home, 'credentials'))).toBe(false)

  // The provider has refused this key.
  writeFileSync(join(place.home, 'credentials'), 'DEEPSEEK_API_KEY=sk-old-for-a-test\nOPENAI_API_KEY=sk-other\n', {
    mode: 0o600,
  })
  terminal.type(command)
  await terminal.answer(/Sign in to which provider/, 'Enter')
  await terminal.shows(/Paste your DEEPSEEK_API_KEY/)
  terminal.write('sk-new-for-a-test')
  terminal.press('Enter')
  await terminal.shows(/The model's id/)
  terminal.press('Enter')
  await terminal.shows(/Saved\..*\s+\[0]/)
  expect(readFileSync(join(place.home, 'credentials'), 'utf8')).toMatch(/sk-new-for-a-test\n$/)

  const again = await editor(place, [])
  expect(again.offer.authMethods.map(({ type }) => type)).toEqual([undefined])
  const providers = menuOf(await again.open()).map((name) => name.split('/')[0])
  expect(providers).toEqual(['deepseek', 'openai'])
})

test('the menu has the configured models of a provider whose address is a flag, wherever it is held', async () => {
  const flags = ['--set', 'models.providers.compatible.models.other.contextWindow=9000']
  const { place, zed, opened } = await start([{ text: 'done' }], { flags })
  expect(menuOf(opened)).toEqual(['compatible/other', 'compatible/test'])
  await zed.prompt('hello')
  const second = await editor(place, flags)
  expect(menuOf(await second.open('load', { sessionId: zed.sessionId }))).toEqual(menuOf(opened))
  await second.prompt('/rename 修复 the test')
  expect(second.of('session_info_update').at(-1).title).toBe('修复 the test')
})

test('a filtered reply is a refusal, and its prompt leaves the conversation', async () => {
  const bodies: string[] = []
  const answer = async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString()
    if (request.method === 'POST') bodies.push(body)
    const finish_reason = body.includes('forbidden words') ? 'content_filter' : 'stop'
    const chunk = { choices: [{ index: 0, delta: { content: 'Well' }, finish_reason }] }
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`)
  }
  const server = createServer((request, response) => void answer(request, response))
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => void server.close().closeAllConnections())
  const baseUrl = `http://127.0.0.1:${(server.address() as { port: number }).port}/v1`
  const place = workspace({ 'a.txt': 'forbidden words\n' })
  const zed = await editor(place, ['--model', 'compatible/test', '--base-url', baseUrl])
  await zed.open()
  const reasons = [await zed.prompt('kept words'), await zed.prompt('forbidden words'), await zed.prompt('next')]
  expect(reasons).toEqual(['end_turn', 'refusal', 'end_turn'])
  expect(zed.said()).toContain("the provider's filter withheld the reply")
  expect(bodies.at(-1)).toContain('kept words')

  repositoryIn(place.cwd)
  expect(await zed.prompt('/review')).toBe('refusal')
  expect(zed.said().match(/filter withheld/g)).toHaveLength(2)
  expect(await zed.prompt('/init')).toBe('end_turn')
  expect(bodies.at(-1)).toMatch(/kept words.*Write an AGENTS\.md/)
})
