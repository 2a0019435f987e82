import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createServer as createSecureServer } from 'node:https'
import { connect } from 'node:net'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { need, scratch, workspace } from '../support/system.ts'
import { delta, sse } from '../support/wire.ts'

/** On loopback, but not one of the names that always go around a proxy. */
const HOST = '127.0.0.2'
const saying = (content) => (request, response) =>
  request.resume().on('end', () => response.end(sse(delta({ content }, 'stop'), '[DONE]')))

async function listen(server, host = '127.0.0.1') {
  await once(server.listen(0, host), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return `${host}:${server.address().port}`
}

const run = (baseUrl, env) => workspace().reins(['run', '-m', 'compatible/m', '--base-url', baseUrl, 'go'], { env })

test('HTTPS goes through a tunnel, and a refusal by the proxy is named without its password', async (context) => {
  need(context, 'openssl')
  const folder = scratch()
  const subject = ['-subj', '/CN=test', '-addext', `subjectAltName=IP:${HOST}`]
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-keyout', 'key', '-out', 'cert', ...subject],
    { cwd: folder, stdio: 'ignore' },
  )
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name)))
  const target = await listen(createSecureServer({ key, cert }, saying('secure')), HOST)
  const tunnels: string[] = []
  const proxy = await listen(
    createServer().on('connect', (request, socket) => {
      socket.on('error', () => {})
      if (request.headers['proxy-authorization'] !== `Basic ${btoa('me:p@ss')}`)
        return void socket.end('HTTP/1.1 407 No\r\n\r\n')
      tunnels.push(request.url!)
      socket.write('HTTP/1.1 200 OK\r\n\r\n')
      socket.pipe(connect(Number(target.split(':')[1]), HOST).on('error', () => {})).pipe(socket)
    }),
  )
  const trusting = { NODE_EXTRA_CA_CERTS: join(folder, 'cert') }
  expect(await run(`https://${target}/v1`, { ...trusting, HTTPS_PROXY: `http://me:p%40ss@${proxy}` })).toMatchObject({
    code: 0,
    stdout: 'secure\n',
  })
  expect(
    await run(`https://${target}/v1`, {
      ...trusting,
      HTTPS_PROXY: `http://me:p%40ss@${proxy}`,
      NO_PROXY: `localhost, ${HOST}`,
    }),
  ).toMatchObject({ code: 0 })
  expect(tunnels).toEqual([target])

  const { stderr } = await run(`https://${target}/v1`, {
    ...trusting,
    HTTPS_PROXY: `http://me:wrong-password@${proxy}`,
  })
  expect(stderr).toContain(`through the proxy ${proxy} (the proxy answered 407)`)
  expect(stderr).not.toContain('wrong-password')
  expect((await run(`https://${target}/v1`, {})).stderr).toContain('SELF_SIGNED')
})

test('HTTP goes to the proxy, unless the server is localhost', async () => {
  const HTTP_PROXY = await listen(
    createServer((request, response) => saying(`proxied ${request.url}`)(request, response)),
  )
  const [far, near] = [await listen(createServer(saying('direct')), HOST), await listen(createServer(saying('direct')))]
  expect((await run(`http://${far}/v1`, { HTTP_PROXY })).stdout).toBe(`proxied http://${far}/v1/chat/completions\n`)
  expect((await run(`http://${near}/v1`, { HTTP_PROXY })).stdout).toBe('direct\n')
  expect(await run(`http://${far}/v1`, { ALL_PROXY: `socks5://${HTTP_PROXY}` })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('must be an http://'),
  })
})
