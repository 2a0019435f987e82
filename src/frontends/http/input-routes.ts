// The routes that give a session input, change what waits, or stop it. Each is one call on a client.
import type { Backend } from './backend.ts'
import { type App, gives, takes } from './openapi.ts'
import * as schema from './schemas.ts'

export function addInputRoutes(app: App, backend: Backend): void {
  app.openapi(
    {
      method: 'put',
      path: '/api/sessions/{id}/messages/{messageId}',
      operationId: 'sendMessage',
      summary: 'Send a message; a repeat of its id changes nothing',
      request: { params: schema.MessagePath, body: takes(schema.NewMessage) },
      responses: gives(schema.Sent),
    },
    async (c) => {
      const { id, messageId } = c.req.valid('param')
      const { as, placement, text, images } = c.req.valid('json')
      const message = { id: messageId, as: placement ?? as, text, images: images?.map((data) => ({ data })) }
      return c.json(await backend.withClient(id, (client) => client.send(message)), 200)
    },
  )

  app.openapi(
    {
      method: 'patch',
      path: '/api/sessions/{id}/inbox/{messageId}',
      operationId: 'editMessage',
      summary: 'Change the text of a waiting message, or let it join the next step',
      request: { params: schema.MessagePath, body: takes(schema.InboxEdit) },
      responses: gives(schema.Id),
    },
    async (c) => {
      const [{ id, messageId }, edit] = [c.req.valid('param'), c.req.valid('json')]
      const result = await backend.withClient(id, (client) =>
        client.editInbox(
          'text' in edit ? { action: 'edit', id: messageId, text: edit.text } : { action: 'promote', id: messageId },
        ),
      )
      return c.json({ id: result.id ?? messageId }, 200)
    },
  )

  app.openapi(
    {
      method: 'delete',
      path: '/api/sessions/{id}/inbox/{messageId}',
      operationId: 'dropMessage',
      summary: 'Drop a waiting message',
      request: { params: schema.MessagePath },
      responses: gives(schema.Nothing),
    },
    async (c) => {
      const { id, messageId } = c.req.valid('param')
      await backend.withClient(id, (client) => client.editInbox({ action: 'drop', ids: [messageId] }))
      return c.json({}, 200)
    },
  )

  app.openapi(
    {
      method: 'put',
      path: '/api/sessions/{id}/inbox/{messageId}/hold',
      operationId: 'holdMessage',
      summary: 'Keep a waiting message from running for some seconds, while it is edited; 0 lets it go',
      request: { params: schema.MessagePath, body: takes(schema.Hold) },
      responses: gives(schema.Nothing),
    },
    async (c) => {
      const { id, messageId } = c.req.valid('param')
      await backend.withClient(id, async (client) => client.hold?.({ id: messageId, ...c.req.valid('json') }))
      return c.json({}, 200)
    },
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/inbox',
      operationId: 'editInbox',
      summary: 'Edit, promote, drop or defer waiting messages; dropped ones come back whole',
      request: { params: schema.SessionPath, body: takes(schema.InboxChange) },
      responses: gives(schema.InboxChanged),
    },
    async (c) =>
      c.json(await backend.withClient(c.req.valid('param').id, (client) => client.editInbox(c.req.valid('json'))), 200),
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/stop',
      operationId: 'stopSession',
      summary: 'Stop the turn or the command, and hand back whole the messages that the model has not seen',
      request: { params: schema.SessionPath, body: takes(schema.Stop) },
      responses: gives(schema.Stopped),
    },
    async (c) =>
      c.json(await backend.withClient(c.req.valid('param').id, (client) => client.cancel(c.req.valid('json'))), 200),
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/cancel',
      operationId: 'cancelTurn',
      summary: 'Cancel the turn, and hand back what the model has not seen',
      request: { params: schema.SessionPath },
      responses: gives(schema.Cancelled),
    },
    async (c) => {
      const { unsent } = await backend.withClient(c.req.valid('param').id, (client) => client.cancel())
      const images = unsent.flatMap((message) => message.images.map(({ data }) => data))
      return c.json({ unsent: unsent.map(({ text }) => text), ...(images.length > 0 && { images }) }, 200)
    },
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/wake',
      operationId: 'wakeSession',
      summary: 'Carry on with unfinished work and parked input',
      request: { params: schema.SessionPath },
      responses: gives(schema.Woken),
    },
    async (c) => c.json(await backend.withClient(c.req.valid('param').id, (client) => client.carryOn()), 200),
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/asks/{askId}',
      operationId: 'answerAsk',
      summary: 'Answer an approval or a question; the first answer wins',
      request: { params: schema.AskPath, query: schema.AnswerQuery, body: takes(schema.Answer) },
      responses: gives(schema.Nothing),
    },
    async (c) => {
      const { id, askId } = c.req.valid('param')
      const answer = { ...c.req.valid('json'), ...c.req.valid('query') }
      await backend.withClient(id, (client) => client.answer(askId, answer))
      return c.json({}, 200)
    },
  )
}
