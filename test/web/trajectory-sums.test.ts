import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { Timeline } from '../../src/host/trajectory/timeline.ts'
import { addSpend, describeSpend, NO_SPEND } from '../../src/protocol/display.ts'
import { spendOfStep } from '../../src/protocol/step-spend.ts'
import { openPage } from '../support/browser.ts'
import { call } from '../support/runtime.ts'
import { scratch, serve, sessionId, workspace } from '../support/system.ts'

const usage = { inputTokens: 100, outputTokens: 10 }
const PRICE = 'models.providers.compatible.price={"input":1000,"output":5000}'

test('paid attempts, and subagents that work on, resume, nest or review, are each counted once', () => {
  const timeline = new Timeline()
  let ofSession = NO_SPEND
  const log = (type, data) => timeline.take({ type, data, seq: 0, time: 0 })
  const list = (id, status, more = {}) => log('subagent/list', { children: [{ id, title: id, status, ...more }] })
  function spend(cost, child?) {
    const request = { ...NO_SPEND, requests: 1, promptTokens: cost * 10, cost }
    log('usage/spent', { request, child, ofSession: (ofSession = addSpend(ofSession, request)) })
  }
  log('step/start', { turn: 1, step: 1 })
  spend(1)
  spend(2)
  list('a', 'running')
  log('step/start', { turn: 1, step: 2 })
  spend(4, 'a')
  spend(8, 'nested')
  list('a', 'done')
  list('a', 'running')
  spend(16, 'a')
  log('turn/end', { turn: 1, reason: { kind: 'completed' } })
  list('reviewer', 'running', { plugin: 'review' })
  spend(32, 'reviewer')
  log('session/forked', { subagents: { a: 'copy' } })
  const { steps, subagents } = timeline.view('id', false)
  expect(steps.map(spendOfStep)).toMatchObject([{ cost: 15, promptTokens: 150 }, { cost: 16 }])
  expect(steps[0]).toMatchObject({ spend: { promptTokens: 30 }, subagents: [{ id: 'copy' }, { id: 'nested' }] })
  expect(subagents).toMatchObject([{ id: 'reviewer', spend: { cost: 32 } }])
})

/** Passes requests on to a model, and drops the first stream after its text and its token counts. */
async function dropFirstStream(baseUrl: string): Promise<string> {
  let requests = 0
  async function pass(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.method !== 'POST') return void response.writeHead(404).end()
    const body = Buffer.concat(await request.toArray())
    const stream = await (await fetch(`${baseUrl}/chat/completions`, { method: 'POST', body })).text()
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    response.end(requests++ > 0 ? stream : stream.replaceAll(/^data: .*("stop"|\[DONE\]).*\n\n/gm, ''))
  }
  const proxy = createServer((request, response) => void pass(request, response))
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void proxy.close())
  return `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/v1`
}

test('a dropped stream, and a nested subagent that works beside a newer one, count on their own steps', async () => {
  const space = workspace()
  const start = (prompt, background = false) => ({ calls: [call('agent', { prompt, background })] })
  let noteNewer, noteNested
  const newerStarted = new Promise((resolve) => (noteNewer = resolve))
  const nestedEnded = new Promise((resolve) => (noteNested = resolve))
  const scripts = {
    ROOT: [() => ({ text: 'half' }), () => start('OLDER', true), () => start('NEWER')],
    OLDER: [() => newerStarted.then(() => start('NESTED')), () => noteNested()],
    NEWER: [() => (noteNewer(), nestedEnded)],
    NESTED: [],
  }
  const model = await serve(async ({ messages }) => {
    const name = /ROOT|OLDER|NEWER|NESTED/.exec(JSON.stringify(messages.slice(1)))![0]
    return { usage, ...((await scripts[name].shift()?.()) ?? { text: 'Done.' }) }
  })
  const flags = ['--model', 'compatible/test', '--base-url', await dropFirstStream(model.baseUrl)]
  const run = await space.reins(['run', ...flags, '--set', PRICE, '--set', 'retry.firstWaitMs=1', 'ROOT'])
  const exported = async (format) => (await space.reins(['sessions', 'export', sessionId(run), format])).stdout
  const [html, atif] = await Promise.all([exported('--html'), exported('--atif')])
  const { steps, spend } = JSON.parse(/id="session">(.*?)<\/script>/.exec(html)![1]!).trajectory
  expect(steps.slice(0, 2)).toMatchObject([
    { spend: { promptTokens: 200 }, subagents: [{ title: 'OLDER' }, { spend: { promptTokens: 100 } }] },
    { spend: { promptTokens: 100 }, subagents: [{ title: 'NEWER' }] },
  ])
  expect(steps.map(spendOfStep).reduce(addSpend).cost).toBeCloseTo(spend.cost)
  expect(JSON.parse(atif).final_metrics.total_cost_usd).toBeCloseTo(spend.cost)
})

test('the steps add up to /cost, and the exports hold the subagent', async (context) => {
  const space = workspace()
  const model = await serve([
    { usage, calls: [call('agent', { prompt: '查找原因' })] },
    { usage, text: 'THE REPORT' },
    { error: { status: 503, message: 'busy' } },
    { usage, text: 'Done.' },
  ])
  const run = (...args) => space.reins(['run', ...model.flags, '--set', PRICE, '--set', 'retry.firstWaitMs=1', ...args])
  await run('go')
  const id = space.id()
  const exported = async (format) => (await space.reins(['sessions', 'export', id, format])).stdout
  const html = await exported('--html')
  const { steps } = JSON.parse(/id="session">(.*?)<\/script>/.exec(html)![1]!).trajectory
  expect(steps.map((step) => spendOfStep(step).promptTokens)).toEqual([200, 100])
  const total = steps.map(spendOfStep).reduce(addSpend)
  expect((await run('--resume', id, '/cost')).stdout).toContain(`Session, 3 requests: ${describeSpend(total)}`)
  const atif = JSON.parse(await exported('--atif'))
  expect([atif.final_metrics.total_cost_usd, atif.subagent_trajectories.length]).toEqual([total.cost, 1])

  const page = await openPage(context)
  await page.setViewportSize({ width: 390, height: 1100 })
  await page.goto(`file://${join(scratch({ 'page.html': html }), 'page.html')}`)
  const panel = page.getByRole('region', { name: 'Selected step' })
  await page.getByRole('group', { name: 'Slowest' }).getByRole('button', { name: '1.2' }).waitFor()
  await page.getByRole('group', { name: 'Dearest' }).getByRole('button', { name: '1.1' }).click()
  await panel.getByRole('link', { name: '查找原因' }).click()
  const back = page.getByRole('link', { name: `Session ${id}` })
  await back.waitFor()
  await panel.getByRole('button', { name: 'Reply' }).click()
  await panel.getByText('THE REPORT').first().waitFor()
  await back.click()
  await panel.getByRole('heading', { name: 'Step 1.2' }).waitFor()
})
