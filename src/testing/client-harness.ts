// What a check of the client contract runs in: a home, a scripted model, and a session with a client and a watcher.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { textOf } from '../core/llm/message.ts'
import type { SessionEvent } from '../core/session/events.ts'
import type { LiveState, SessionClient, SessionUpdate, StartPoint } from '../protocol/client.ts'
import type { ChatRequest } from './chat-rules.ts'
import type { ScriptedReply } from './script.ts'
import { serveScriptedModel } from './server.ts'

/** A transport under test, set up to serve the sessions of one home. */
export interface ClientHarness {
  /** Starts a session in the folder `cwd`, with the default model, and gives its id. Its approvals must wait. */
  create(): Promise<string>
  /** A new client of a session, through the transport. */
  connect(id: string): Promise<SessionClient>
  /** The folder that a session works in, if `create` gives it a copy of `cwd`. */
  folderOf?(id: string): Promise<string>
  /** Stops all that was started. */
  close(): Promise<unknown>
}

/** One rule of `SessionClient`. `run` makes a home with a scripted model, and rejects if the clients break the rule. */
export interface ClientCheck {
  readonly name: string
  readonly run: (
    start: (place: { readonly home: string; readonly cwd: string }) => Promise<ClientHarness>,
  ) => Promise<void>
}

export const KEY = 'contract-key-0123456789abcdef'
const PATIENCE_MS = 30_000

export async function until<T>(what: string, find: () => T | undefined | false): Promise<T> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await delay(5)) {
    const found = find()
    if (found) return found
  }
  throw new Error(`waited in vain for ${what}`)
}

/** The prompt says what the model does: `hang`, `ask`, `plan`, `write NAME`, `touch NAME`, or `words COUNT`. To anything else it says "done". */
function reply({ messages }: ChatRequest): ScriptedReply {
  const last = messages.at(-1)
  const text = typeof last?.content === 'string' ? last.content : ''
  const [word, rest = ''] = (text.split('\n').at(-1) ?? '').split(' ')
  if (last?.role !== 'user') return { text: `result: ${text}` }
  if (word === 'hang') return { text: 'working', finish: 'never' }
  if (word === 'ask') return { calls: [{ name: 'ask_user', arguments: { question: 'Which?', options: ['a', 'b'] } }] }
  if (word === 'plan') return { calls: [{ name: 'present_plan', arguments: { plan: 'Do it.' } }] }
  if (word === 'write') return { calls: [{ name: 'write', arguments: { file_path: rest, content: 'new\n' } }] }
  if (word === 'touch') return { calls: [{ name: 'bash', arguments: { command: `touch ${rest}` } }] }
  return { text: word === 'words' ? 'word '.repeat(Number(rest)) : 'done' }
}

/** All that one subscription has been told. */
export class Watcher {
  readonly updates: SessionUpdate[] = []

  static async start(client: SessionClient, from: StartPoint = 0): Promise<Watcher> {
    const watcher = new Watcher()
    await client.events(from, (update) => void watcher.updates.push(update))
    return watcher
  }

  get events(): SessionEvent[] {
    return this.updates.flatMap((update) => (update.kind === 'log' ? [update.event] : []))
  }

  get state(): LiveState | undefined {
    return this.updates.findLast((update) => update.kind === 'state')?.state
  }

  /** What the person has said, in the order in which the model got it. */
  get prompts(): string[] {
    return this.events.flatMap(({ type, data }) =>
      type === 'user/message' && data.source.kind === 'user' ? [textOf(data.content)] : [],
    )
  }

  count(type: SessionEvent['type']): number {
    return this.events.filter((event) => event.type === type).length
  }

  stateWith(what: string, isWanted: (state: LiveState) => unknown): Promise<LiveState> {
    return until(what, () => (this.state && isWanted(this.state) ? this.state : undefined))
  }

  async turns(count: number): Promise<void> {
    await until(`the end of turn ${count}`, () => this.count('turn/end') >= count)
    await this.stateWith('the agent to be idle', ({ isBusy }) => !isBusy)
  }
}

interface CheckSetup {
  /** The requests that the model has had. */
  readonly requests: readonly ChatRequest[]
  /** Lets the model answer the prompt `wait`, from now on. */
  readonly letAnswer: () => void
  readonly client: SessionClient
  /** Watches from the start, through another client. */
  readonly watcher: Watcher
  readonly harness: ClientHarness
  readonly cwd: string
  readonly say: (text: string) => Promise<unknown>
  /** Starts a turn that goes on until it is cancelled. */
  readonly hang: () => Promise<void>
}

export function check(name: string, body: (scene: CheckSetup) => Promise<void>): ClientCheck {
  const run: ClientCheck['run'] = async (start) => {
    const [home = '', cwd = ''] = [0, 1].map(() => realpathSync(mkdtempSync(join(tmpdir(), 'reins-contract-'))))
    const requests: ChatRequest[] = []
    let letAnswer!: () => void
    const mayAnswer = new Promise<void>((resolve) => (letAnswer = resolve))
    const model = await serveScriptedModel(async (request) => {
      requests.push(request)
      if (request.messages.at(-1)?.content === 'wait') await mayAnswer
      return reply(request)
    })
    const compatible = { baseUrl: model.baseUrl, models: { first: { images: true }, second: {} } }
    const config = {
      models: { default: 'compatible/first', providers: { compatible } },
      environment: false,
      'follow-through': false,
    }
    writeFileSync(join(home, 'config.yaml'), JSON.stringify(config))
    writeFileSync(join(home, 'credentials'), `DEEPSEEK_API_KEY=${KEY}\n`, { mode: 0o600 })
    let harness: ClientHarness | undefined
    const clients: SessionClient[] = []
    try {
      const started = (harness = await start({ home, cwd }))
      const connect = async (id: string): Promise<SessionClient> => {
        const client = await started.connect(id)
        clients.push(client)
        return client
      }
      const id = await started.create()
      const [client, watcher] = [await connect(id), await Watcher.start(await connect(id))]
      const say: CheckSetup['say'] = (text) => client.send({ as: 'followup', text })
      const hang: CheckSetup['hang'] = async () => {
        const chunks = watcher.count('assistant/chunk')
        await say('hang')
        await until('the reply to begin', () => watcher.count('assistant/chunk') > chunks)
      }
      await body({
        requests,
        letAnswer,
        client,
        watcher,
        cwd: (await started.folderOf?.(id)) ?? cwd,
        say,
        hang,
        harness: { create: () => started.create(), connect, close: () => started.close() },
      })
    } finally {
      letAnswer()
      await Promise.allSettled(clients.map((client) => client.close()))
      await harness?.close()
      await model.close()
      for (const folder of [home, cwd]) rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
    }
  }
  return { name, run }
}
