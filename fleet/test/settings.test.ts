import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect as connectHttp2, createSecureServer } from 'node:http2'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import { TLSSocket } from 'node:tls'
import { NativeConnection } from '@temporalio/worker'
import { expect, onTestFinished, test } from 'vitest'
import { need, scratch } from '../../test/support/system.ts'
import { Database } from '../src/database/database.ts'
import { findServerPrograms } from '../src/dev/programs.ts'
import { announceDev } from '../src/settings/running-dev.ts'
import { resolveDatabaseUrl, resolveSettings } from '../src/settings/settings.ts'
import { connectTemporal } from '../src/settings/temporal.ts'
import { freshSettings } from './support/fleet.ts'

const NAMED = { database: 'postgresql://me:hunter22@db.invalid/reins', temporal: 'temporal.invalid:7233' }

test('bad settings are named, and no password is quoted', () => {
  const folder = scratch({ empty: '\n', junk: 'junk' })
  const [empty, junk, absent] = ['empty', 'junk', 'absent'].map((name) => join(folder, name))
  const cases: [object, RegExp][] = [
    [{}, /no fleet is named/],
    [{ database: NAMED.database }, /needs --temporal/],
    [{ temporal: NAMED.temporal }, /needs --database/],
    [{ ...NAMED, database: 'me:hunter22@db' }, /must be a URL/],
    [{ ...NAMED, temporal: 'https://me:hunter22@host:7233' }, /HOST:PORT/],
    [{ ...NAMED, temporal: 'host' }, /HOST:PORT/],
    [{ ...NAMED, tlsCert: junk }, /go together/],
    [{ ...NAMED, tlsCert: junk, tlsKey: junk }, /not a certificate and its key/],
    [{ ...NAMED, tlsCa: junk }, /holds no certificate/],
    [{ ...NAMED, tlsCa: absent }, /--tls-ca: ENOENT/],
    [{ ...NAMED, apiKeyFile: empty }, /is empty/],
  ]
  for (const [flags, message] of cases) {
    const resolve = () => resolveSettings(flags, { REINS_HOME: folder })
    expect(resolve).toThrow(message)
    expect(resolve).not.toThrow(/hunter22/)
  }
})

test('an API key turns TLS on, and leaves the environment', () => {
  const env = { REINS_FLEET_API_KEY: 'key', REINS_FLEET_DATABASE: NAMED.database }
  expect(resolveSettings(NAMED, env).temporal).toEqual({ address: NAMED.temporal, tls: true, apiKey: 'key' })
  expect(env).toEqual({})
})

test('a running dev is found, but not the file that a killed one left', () => {
  const running = { databaseUrl: NAMED.database, temporalAddress: NAMED.temporal }
  const env = { REINS_HOME: scratch({ 'fleet-dev/running.json': JSON.stringify({ ...running, pid: process.pid }) }) }
  expect(() => resolveSettings({}, env)).toThrow(/no fleet is named/)
  const withdraw = announceDev(join(env.REINS_HOME, 'fleet-dev'), running)
  expect([resolveSettings({}, env).temporal.address, resolveDatabaseUrl({}, env)]).toEqual([
    NAMED.temporal,
    NAMED.database,
  ])
  expect(() => resolveDatabaseUrl({ temporal: NAMED.temporal }, env)).toThrow(/needs --database/)
  withdraw()
  expect(() => resolveDatabaseUrl({}, env)).toThrow(/no fleet is named/)
  expect(resolveDatabaseUrl({ database: NAMED.database }, env)).toBe(NAMED.database)
})

test('missing servers come with the commands that install them', () => {
  expect(() => findServerPrograms(scratch(), scratch())).toThrow(/conda-forge temporalio-cli postgresql[^]*apt-get/)
})

function certificate(folder, name) {
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)]
  const flags = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ')
  const extensions = ['subjectAltName=DNS:localhost,DNS:fleet.test,IP:127.0.0.1', 'basicConstraints=critical,CA:FALSE']
  const names = ['-subj', `/CN=${name}`, ...extensions.flatMap((one) => ['-addext', one])]
  execFileSync('openssl', [...flags, ...names, '-out', cert, '-keyout', key], { stdio: 'ignore' })
  return { cert, key, pem: { cert: readFileSync(cert), key: readFileSync(key) } }
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return server.address().port
}

/** Stands before Temporal as a hosted one's gateway does: it wants a client certificate and an API key. */
function temporalFront(address, options) {
  const upstream = connectHttp2(`http://${address}`)
  onTestFinished(() => upstream.destroy())
  return createSecureServer({ ...options, requestCert: true }).on('stream', (stream: any, headers) => {
    stream.on('error', () => {})
    if (headers.authorization !== 'Bearer right-key') {
      const refusal = { 'content-type': 'application/grpc', 'grpc-status': 7, 'grpc-message': 'wrong key' }
      return stream.respond(refusal, { endStream: true })
    }
    let trailers = {}
    const request = upstream.request({ ...headers, ':scheme': 'http', authorization: undefined })
    request.on('error', () => {}).on('trailers', (sent) => (trailers = sent))
    request.on('response', (response) => {
      stream.respond(response, { waitForTrailers: true })
      request.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)))
    })
    stream.pipe(request)
  })
}

test('Temporal is reached with TLS, a client certificate and an API key', async (context) => {
  need(context, 'openssl')
  const plain = await freshSettings(context)
  const folder = scratch({ key: 'right-key\n', wrong: 'wrong-key' })
  const [server, client] = [certificate(folder, 'server'), certificate(folder, 'client')]
  const port = await listen(temporalFront(plain.temporal.address, { ...server.pem, ca: client.pem.cert }))
  const flags = {
    database: plain.databaseUrl,
    temporal: `127.0.0.1:${port}`,
    tlsCa: server.cert,
    tlsCert: client.cert,
    tlsKey: client.key,
    tlsServerName: 'fleet.test',
    apiKeyFile: join(folder, 'key'),
  }
  const reach = (changes) => connectTemporal(resolveSettings({ ...flags, ...changes }, {}))

  await (await reach({})).connection.close()
  await (await NativeConnection.connect(resolveSettings(flags, {}).temporal)).close()
  await Promise.all([
    expect(reach({ apiKeyFile: join(folder, 'wrong') })).rejects.toThrow(/wrong key/),
    expect(reach({ tlsCa: client.cert })).rejects.toThrow(/certificate/),
    expect(reach({ tlsServerName: 'other.test' })).rejects.toThrow(/altnames/),
    expect(reach({ tlsCert: undefined, tlsKey: undefined })).rejects.toThrow(/can't use Temporal/),
    expect(connectTemporal({ ...plain, namespace: 'absent' })).rejects.toThrow(/absent is not found/),
  ])
})

test('PostgreSQL wants its password, and is reached with TLS', async (context) => {
  need(context, 'openssl')
  const url = new URL((await freshSettings(context)).databaseUrl)
  const folder = scratch()
  const [server, other] = [certificate(folder, 'server'), certificate(folder, 'other')]
  // A client asks for TLS in one packet, and begins the handshake once it has read an S.
  const front = createServer((socket) =>
    socket.once('data', () => {
      socket.write('S')
      const secure = new TLSSocket(socket, { isServer: true, ...server.pem })
      const upstream = connect(Number(url.port), url.hostname).on('error', () => {})
      secure.on('error', () => upstream.destroy())
      secure.pipe(upstream).pipe(secure)
    }),
  )
  const secureUrl = url.href.replace(`:${url.port}/`, `:${await listen(front)}/`)
  const reach = (href) => Database.connect({ url: href, patienceMs: 0 })

  await (await reach(`${secureUrl}?sslmode=verify-full&sslrootcert=${server.cert}`)).close()
  await expect(reach(`${secureUrl}?sslmode=verify-full&sslrootcert=${other.cert}`)).rejects.toThrow(/certificate/)
  await expect(reach(url.href.replace(url.password, 'guess'))).rejects.toThrow(/password authentication failed/)
})
