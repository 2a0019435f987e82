import { expect, onTestFinished, test } from 'vitest'
import { Context, core, userMessage } from '../../src/index.ts'
import { mcp } from '../../src/plugins/mcp/index.ts'
import { scriptedAdapter } from '../../src/testing/adapter.ts'
import { MOCK } from '../support/runtime.ts'
import { eventually, isAlive, scratch } from '../support/system.ts'
import { PATIENT, rough } from './support.ts'

test("loaded for one agent, it adds to the global servers and hides those of the same name, until that agent's end", async () => {
  const place = { ...PATIENT, home: scratch(), cwd: scratch() }
  const ctx = new Context()
  onTestFinished(() => ctx.fiber.dispose())
  await ctx.plugin(core)
  await ctx.plugin(mcp, { ...place, servers: { a: rough(['global']).settings, b: rough(['global']).settings } })
  const adapter = scriptedAdapter(() => ({ text: 'done' }))
  ctx.llm.registerAdapter(['mock'], adapter)
  const start = (parent?) => ctx.agents.create({ agentOptions: MOCK, cwd: place.cwd, parent })
  const toolsOf = async ({ agent }) => {
    agent.followup(userMessage('go'))
    await agent.whenIdle()
    return adapter.requests.at(-1)!.tools!.map(({ name }) => name)
  }

  const [scoped, other, own] = [await start(), await start(), rough(['own'], { isStubborn: true })]
  await scoped.agent.ctx.plugin(mcp, { ...place, servers: { b: own.settings } })
  const mixed = ['mcp__a__global', 'mcp__b__own', 'mcp_call', 'mcp_search']
  expect(await toolsOf(scoped)).toEqual(mixed)
  expect(await toolsOf(await start(scoped.agent))).toEqual(mixed)
  expect(await toolsOf(other)).toEqual(mixed.with(1, 'mcp__b__global'))
  expect(await ctx.commands.run(scoped.agent, '/mcp b')).toContain('mcp__b__own')

  await scoped.dispose()
  await eventually(() => expect(own.pids().map(isAlive)).toEqual([false, false]))
  expect(await toolsOf(other)).toContain('mcp__b__global')
})
