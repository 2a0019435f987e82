import { execFileSync } from 'node:child_process'
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { need, ROOT, scratch } from './support/system.ts'

const CONSUMER = `
import { Context, core, defineTool, userMessage } from 'reins'
import { scriptedAdapter } from 'reins/testing'

declare module 'reins' {
  interface SessionEvents {
    'example/added': { sum: number }
  }
}

const ctx = new Context()
await ctx.plugin(core, { maxParallelToolCalls: 2 })
ctx.llm.registerAdapter(['mock'], scriptedAdapter([{ calls: [{ name: 'add', arguments: { terms: [2, 3] } }] }, {}]))
ctx.tools.register(defineTool({
  name: 'add',
  description: 'Adds.',
  parameters: { type: 'object', properties: { terms: { type: 'array', items: { type: 'number' } } }, required: ['terms'] },
  execute({ terms }, { agent }) {
    // @ts-expect-error The arguments are typed.
    terms satisfies string[]
    agent.session.append('example/added', { sum: terms.reduce((a, b) => a + b) })
    return 'ok'
  },
}))
ctx.on('agent/pre-step', ({ step }, next) => (step > 9 ? { kind: 'reject' } : next()))
ctx.on('session/event', (_session, event) => {
  if (event.type === 'usage/spent') event.data.ofSession.cost satisfies number
  if (event.type === 'example/added') console.log(event.data.sum.toFixed(1))
})
const { agent, dispose } = await ctx.agents.create({ agentOptions: { provider: 'mock', model: 'm' } })
agent.followup(userMessage('add'))
await agent.whenIdle()
await dispose()
`

// The npm that runs these tests passes its own project's settings down.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
)
const run = (cwd, command, ...args) =>
  execFileSync(command, args, {
    cwd,
    env: { ...env, TMPDIR: scratch(), npm_config_prefer_offline: 'true' },
    encoding: 'utf8',
    stdio: 'pipe',
  })

/** The working tree as a fresh clone would have it. */
function freshCheckout() {
  const folder = scratch()
  for (const entry of [
    'src',
    'web',
    'scripts',
    'package.json',
    'package-lock.json',
    'tsconfig.json',
    'tsconfig.build.json',
    '.gitignore',
  ]) {
    cpSync(join(ROOT, entry), join(folder, entry), { recursive: true })
  }
  return folder
}

function expectToWorkInstalled(source) {
  const app = scratch({ 'package.json': '{"type":"module"}', 'main.ts': CONSUMER })
  run(app, 'npm', 'install', source)
  expect(run(app, join(app, 'node_modules/.bin/reins'), 'demo')).toContain('both tests pass')
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    target: 'es2022',
    types: ['node'],
    typeRoots: [join(ROOT, 'node_modules/@types')],
  }
  writeFileSync(join(app, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['main.ts'] }))
  run(app, join(ROOT, 'node_modules/.bin/tsc'))
  expect(run(app, process.execPath, 'main.js')).toBe('5.0\n')
}

test(
  'a fresh checkout starts with no other step, and packs a command and a typed library',
  { timeout: 240_000 },
  () => {
    const checkout = freshCheckout()
    expect(run(checkout, 'npm', 'start', '--', 'demo')).toContain('both tests pass')
    const tarball = join(checkout, run(checkout, 'npm', 'pack', '--silent').trim())
    expect(existsSync(tarball)).toBe(true)
    expectToWorkInstalled(tarball)
  },
)

test('it installs from a git URL', { timeout: 240_000 }, (context) => {
  need(context, 'git')
  const checkout = freshCheckout()
  run(
    checkout,
    'sh',
    '-c',
    'git init && git add . && git -c user.name=test -c user.email=test@example.com commit -m test',
  )
  expectToWorkInstalled(`git+file://${checkout}`)
})

test('the lock files name no registry, and the fleet asks none for reins', () => {
  const read = (file) => readFileSync(join(ROOT, file), 'utf8')
  for (const file of ['package-lock.json', 'fleet/package-lock.json'])
    expect(read(file)).not.toMatch(/"resolved"|"node_modules\/reins"/)
  const fleet = JSON.parse(read('fleet/package.json'))
  expect({ ...fleet.dependencies, ...fleet.devDependencies }).not.toHaveProperty('reins')
  expect(fleet.peerDependencies.reins).toBe(JSON.parse(read('package.json')).version)
  expect(fleet.peerDependenciesMeta.reins.optional).toBe(true)
})
