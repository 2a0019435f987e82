import { createSessionManager } from 'reins'
import { expect, onTestFinished } from 'vitest'
import { call } from '../support/runtime.ts'
import { eventually, serve, workspace } from '../support/system.ts'

/** The prompt says what the model does: `hang`, `write NAME`, `run COMMAND`, `job COMMAND` or `delegate PROMPT`. */
function obey({ messages }): any {
  const { role, content } = messages.at(-1)
  const [, word, rest] = /^(hang|write|run|job|delegate) ?(.*)$/m.exec(role === 'user' ? content : '') ?? []
  if (word === 'hang') return { text: 'working', finish: 'never' }
  if (word === 'delegate') return { calls: [call('agent', { prompt: rest, background: true })] }
  if (word === 'write') return { calls: [call('write', { file_path: rest, content: 'new' })] }
  if (word) return { calls: [call('bash', { command: rest, ...(word === 'job' && { run_in_background: true }) })] }
  return { text: 'done' }
}

export const flag = (patches) => ({ patches, locate: () => 'a flag', folder: '/', isFlag: true }) as const

/** A workspace whose default model obeys, and a way to make managers of its home. */
export async function hosted({ usage }: any = {}) {
  const place = workspace()
  const server = await serve((request) => ({ ...obey(request), usage }))
  const models = { default: 'compatible/test', providers: { compatible: { baseUrl: server.baseUrl } } }
  const config = JSON.stringify({ models, environment: false, 'follow-through': false })
  place.configure(config)
  const manager = (options = {}) => {
    const made = createSessionManager({ home: place.home, ...options })
    onTestFinished(async () => void (await made.close()))
    return made
  }
  return { ...place, ...server, config, manager }
}

export async function watch(client, from: any = 0) {
  const updates: any[] = []
  await client.events(from, (update) => void updates.push(update))
  const state = () => updates.findLast(({ kind }) => kind === 'state').state
  const events = () => updates.flatMap(({ kind, event }) => (kind === 'log' ? [event] : []))
  return {
    updates,
    state,
    events,
    until: (wanted) => eventually(() => expect(state()).toMatchObject(wanted)),
  }
}

export async function say(client, text) {
  await client.send({ as: 'followup', text })
  await client.whenIdle()
}
