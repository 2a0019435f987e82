import { createParser } from 'eventsource-parser'
import { oneLine } from '../kernel/text.ts'
import { Connection, type Post } from './connection.ts'
import { ProviderError, refusalError } from './errors.ts'

const MAX_EVENT_MIB = 32
const MAX_EXPLANATION_LENGTH = 64 * 1024

/** Posts JSON and yields the data of the server-sent events in reply: one array for each network read. */
export async function* postForEvents(post: Post): AsyncGenerator<string[]> {
  const connection = new Connection({ ...post, headers: { ...post.headers, accept: 'text/event-stream' } })
  try {
    const response = await connection.send()
    const { statusCode = 0, headers } = response
    const body = connection.read(response)
    if (statusCode !== 200) throw refusalError(post.url, statusCode, await startOf(body), headers.location)
    yield* eventsIn(body, post.url)
  } finally {
    connection.release()
  }
}

async function startOf(body: AsyncIterable<string>): Promise<string> {
  let start = ''
  for await (const text of body) if ((start += text).length > MAX_EXPLANATION_LENGTH) break
  return start
}

async function* eventsIn(body: AsyncIterable<string>, { host }: URL): AsyncGenerator<string[]> {
  const events: string[] = []
  let eventCount = 0
  // If no event ever comes, this is all the explanation there is.
  let start = ''
  const parser = createParser({
    maxBufferSize: MAX_EVENT_MIB * 2 ** 20,
    onEvent: ({ data }) => {
      events.push(data)
      eventCount++
    },
    onError: ({ type }) => {
      if (type !== 'max-buffer-size-exceeded') return
      throw new ProviderError('BAD_RESPONSE', `${host} sent an event of over ${MAX_EVENT_MIB} MiB`)
    },
  })
  for await (const text of body) {
    parser.feed(text)
    if (eventCount === 0 && start.length < MAX_EXPLANATION_LENGTH) start += text
    if (events.length > 0) yield events.splice(0)
  }
  // Some servers leave out the blank line after their last event.
  parser.feed('\n\n')
  if (eventCount === 0) {
    throw new ProviderError(
      'BAD_RESPONSE',
      `${host} did not answer with an event stream: ${oneLine(start, 200) || 'no data'}`,
    )
  }
  yield events
}
