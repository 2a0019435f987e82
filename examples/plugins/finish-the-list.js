// A stop rule: a turn that ends with items left on the to-do list gets one reminder.
export default (ctx) => {
  const remindedIn = new WeakMap()
  ctx.on('agent/turn-stopping', ({ agent, turn }) => {
    const open = agent.session.latest('todo/list')?.items.filter(({ status }) => status !== 'completed') ?? []
    if (open.length === 0 || remindedIn.get(agent) === turn) return
    remindedIn.set(agent, turn)
    agent.steer(ctx.llm.message(`Still open: ${open.map(({ text }) => text).join('; ')}. Finish, or say why not.`))
  })
}
