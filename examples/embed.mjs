// A program with reins inside: it answers a question about this folder, and can change nothing.
// Usage: node examples/embed.mjs "where is the retry logic?"
import { boot, userMessage } from 'reins'

const ctx = await boot({ rows: { permissions: { deny: ['write', 'bash'] } }, onWarning: console.error })
ctx.on('session/event', (_session, { type, data }) => {
  if (type === 'assistant/chunk' && data.chunk.type === 'text-delta') process.stdout.write(data.chunk.text)
})

const { agent, dispose } = await ctx.agents.create({ agentOptions: ctx.models.default })
agent.followup(userMessage(process.argv[2]))
await agent.whenIdle()
await dispose()
await ctx.fiber.dispose()
