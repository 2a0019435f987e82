// dsh's headless profile cannot resume. This plugin stands in for its runner and
// continues the newest stored session through the documented agents.resume().
import { randomUUID } from 'node:crypto'

export const inject = ['agents', 'sessions', 'sessionPersistence', 'agentDefaultModel', 'headlessStartup']

export function apply(ctx) {
  const exit = ctx.get('appExit')
  resume(ctx).then(
    () => exit(0),
    (error) => {
      console.error(error)
      exit(1)
    },
  )
}

async function resume(ctx) {
  await ctx.get('loader').await()
  const [newest] = (await ctx.sessionPersistence.list()).sort((a, b) => b.createdAt - a.createdAt)
  const { provider, model } = ctx.agentDefaultModel.currentSelection()
  const { agent } = await ctx.agents.resume({ resumeSessionId: newest.id, agentOptions: { provider, model } })
  agent.followup({
    id: randomUUID(),
    role: 'user',
    source: { kind: 'user' },
    content: [{ type: 'text', text: ctx.headlessStartup.task }],
  })
  await agent.whenIdle()
  await ctx.sessions.flush(agent.session)
  const { content } = agent.session.events.findLast((event) => event.type === 'assistant/message').data.message
  console.log(content.map((block) => (block.type === 'text' ? block.text : '')).join(''))
}
