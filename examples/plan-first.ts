// Runs a task under the plan-first driver, with the stock tools, provider and store.
// Usage: npx tsx examples/plan-first.ts BASE_URL MODEL PROMPT
import { coding, compatible, Context, core, jsonlStore, userMessage } from 'reins'
import { planFirstDriver } from './plan-first-driver.ts'

const [baseUrl, model = '', prompt = ''] = process.argv.slice(2)

const ctx = new Context()
await ctx.plugin(core)
await ctx.plugin(jsonlStore)
await ctx.plugin(coding)
await ctx.plugin(compatible, { baseUrl })
await ctx.plugin(planFirstDriver)

ctx.on('session/event', (_session, event) => {
  if (event.type === 'tool/call') console.log(`> ${event.data.name} ${event.data.arguments}`)
  if (event.type === 'turn/end' && event.data.reason.kind === 'error') {
    console.error(event.data.reason.error.message)
    process.exitCode = 1
  }
  if (event.type !== 'assistant/message') return
  for (const block of event.data.message.content) if (block.type === 'text') console.log(block.text)
})

const { agent, dispose } = await ctx.agents.create({ agentOptions: { provider: 'compatible', model } })
agent.followup(userMessage(prompt))
await agent.whenIdle()
await dispose()
