// An OTLP/HTTP receiver. The field numbers are those of opentelemetry-proto's trace.proto and common.proto.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { gunzipSync } from 'node:zlib'
import { onTestFinished } from 'vitest'

/** The values of each field of a protobuf message: numbers for varints, and bytes for all else. */
function fieldsOf(bytes = Buffer.alloc(0)) {
  const fields: any[][] = Array.from({ length: 20 }, () => [])
  let at = 0
  const varint = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * varint())
  const take = (length) => bytes.subarray(at, (at += length))
  while (at < bytes.length) {
    const tag = varint()
    const wireType = tag & 7
    fields[tag >> 3].push(wireType === 0 ? varint() : take(wireType === 2 ? varint() : wireType === 1 ? 8 : 4))
  }
  return fields
}

function valueOf(bytes) {
  const [, [text], [flag], [integer], [double], [list]] = fieldsOf(bytes)
  if (list) return fieldsOf(list)[1].map(valueOf)
  return flag === undefined ? (text?.toString() ?? integer ?? double?.readDoubleLE()) : flag === 1
}

const attributesOf = (pairs) =>
  Object.fromEntries(pairs.map((pair) => fieldsOf(pair)).map(([, [key], [value]]) => [String(key), valueOf(value)]))

function spansOf(body) {
  return fieldsOf(body)[1].flatMap((batch) => {
    const [, [resource], scopes] = fieldsOf(batch)
    return scopes
      .flatMap((scope) => fieldsOf(scope)[2])
      .map((span) => {
        const [, [trace], [id], , [parent], [name], [kind], [start], [end], attributes, , , , , , [status]] =
          fieldsOf(span)
        const [, , [message], [code]] = fieldsOf(status)
        return {
          trace: trace.toString('hex'),
          id: id.toString('hex'),
          parent: parent?.toString('hex'),
          name: String(name),
          kind,
          start: start.readBigUInt64LE(),
          end: end.readBigUInt64LE(),
          isError: code === 2,
          message: message?.toString(),
          resource: attributesOf(fieldsOf(resource)[1]),
          ...attributesOf(attributes),
        }
      })
  })
}

export async function collector(answer = (response): unknown => response.end()) {
  const requests: any[] = []
  const server = createServer((request, response) => {
    void buffer(request).then((raw) => {
      const { url, headers } = request
      requests.push({ url, headers, body: headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw })
      answer(response)
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    server.close()
    server.closeAllConnections()
  })
  return {
    endpoint: `http://127.0.0.1:${(server.address() as any).port}`,
    requests,
    spans: () => requests.flatMap(({ body }) => spansOf(body)),
    text: () => requests.map(({ body }) => body.toString()).join(''),
  }
}
