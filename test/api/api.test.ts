// Everything in the snapshots is kept for good. A line may be added; one that changes or goes may break somebody.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { boot } from 'reins'
import { expect, onTestFinished, test, vi } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { BUNDLES, PROFILES } from '../../src/host/config/stock.ts'
import { start } from '../acp/support.ts'
import { eventually, ROOT, workspace } from '../support/system.ts'
import { openTui } from '../support/tui.ts'
import { startWeb } from '../support/web.ts'
import { declarationsFrom, exportsOf, sessionEventsIn } from './declarations.ts'
import { outline } from './outline.ts'

const ADVICE = 'The public API has changed. If that is meant, run: npm test -- test/api -u'
const TYPES = join(ROOT, 'dist/types')
/** The types of every entry point, by its specifier. */
const ENTRIES: Record<string, string> = Object.fromEntries(
  Object.entries<any>(manifest.exports)
    .filter(([, { types }]) => types)
    .map(([path, { types }]) => [join('reins', path), join(ROOT, types)]),
)

const block = (title, lines: string[]) => [title, ...lines.map((line) => `  ${line}`)].join('\n')

function expectSnapshot(name, blocks: string[]) {
  return expect(`${blocks.join('\n\n')}\n`, ADVICE).toMatchFileSnapshot(`snapshots/${name}.txt`)
}

test('exports and their types', async () => {
  for (const [entry, path] of Object.entries(ENTRIES)) {
    const values = exportsOf(path).filter((name) => !name.startsWith('type '))
    expect(Object.keys(await import(entry)).toSorted()).toEqual(values)
  }
  const exported = Object.entries(ENTRIES).map(([entry, path]) => block(entry, exportsOf(path)))
  await expectSnapshot('library', [...exported, ...declarationsFrom(Object.values(ENTRIES))])
})

test('session events, all of which the published types describe', async () => {
  const everyFile = readdirSync(TYPES, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.d.ts'))
  const logged = sessionEventsIn(everyFile.map((name) => join(TYPES, name)))
  expect(sessionEventsIn([ENTRIES.reins])).toEqual(logged)
  await expectSnapshot('session-events', [logged.join('\n')])
})

/** The entries under a heading of a help text, each as its term and what is said of it. */
function entriesUnder(heading, help: string) {
  const section = new RegExp(`^${heading}:\\n((?: .*\\n)+)`, 'm').exec(help)?.[1] ?? ''
  const lines = section.replaceAll(/\n {3,}/g, ' ').split('\n')
  return lines.filter(Boolean).map((line) => line.trim().split(/ {2,}/))
}

test('commands, flags and exit codes', async () => {
  const { reins } = workspace()
  async function describeCommand(path: string[]): Promise<string[]> {
    const { stdout: help } = await reins([...path, '--help'])
    const flags = entriesUnder('Options', help).map(
      ([flag, text]) => flag + (/ \(choices: .*?\)/.exec(text)?.[0] ?? ''),
    )
    const codes = entriesUnder('Exit codes', help).map(([code]) => `exit ${code}`)
    const names = entriesUnder('Commands', help).map(([usage]) => usage.split(' ')[0])
    const below = names.filter((name) => name !== 'help').toSorted()
    return [
      block(/^Usage: (.*)/.exec(help)![1], [...flags.filter((flag) => flag !== '-h, --help').toSorted(), ...codes]),
      ...(await Promise.all(below.map((name) => describeCommand([...path, name])))).flat(),
    ]
  }
  await expectSnapshot('cli', await describeCommand([]))
})

// The build has no way to print the schemas of its rows, so these come from the table that it is built from.
test('profiles, rows and their keys', async () => {
  const keysOf = ([id, { keys, required }]: any) =>
    keys ? [id, ...outline({ properties: keys, required }, `  ${id}`).slice(1)] : [id]
  await expectSnapshot('config', [
    ...Object.entries(PROFILES).map(([name, bundles]) => block(`profile ${name}`, [...bundles])),
    ...Object.entries(BUNDLES).map(([name, rows]) => block(`bundle ${name}`, Object.entries(rows).flatMap(keysOf))),
  ])
})

test('the default tools', async () => {
  const { cwd, home } = workspace({ '.claude/skills/any/SKILL.md': '---\ndescription: Brings out the tool.\n---\n' })
  vi.stubEnv('HOME', home)
  onTestFinished(() => void vi.unstubAllEnvs())
  const ctx = await boot({ cwd, home })
  onTestFinished(() => ctx.fiber.dispose())
  const { agent, dispose } = await ctx.agents.create({ cwd, agentOptions: { provider: 'none', model: 'none' } })
  const tools = agent.ctx.tools.schemas().map(({ name, parameters }) => outline(parameters, name).join('\n'))
  await dispose()
  await expectSnapshot('tools', tools)
})

test('slash commands', async (context) => {
  const [{ zed }, tui] = await Promise.all([
    start([], { flags: ['--set', 'mcp=true'] }),
    openTui(context, [], { args: '--set mcp=true' }),
  ])
  const inEditors = await eventually(() => zed.of('available_commands_update').at(-1).availableCommands)
  await tui.say('/help')
  await tui.shows('/rewind')
  const inTerminal = tui.all().match(/(?<=^\s*)\/[\w-]+(?= )/gm) ?? []
  await expectSnapshot('slash-commands', [
    block('terminal', [...new Set(inTerminal)].toSorted()),
    block('editors', inEditors.map(({ name }) => `/${name}`).toSorted()),
  ])
})

test('HTTP routes', async () => {
  const { paths, components } = await (await startWeb(workspace())).api('GET', '/api/openapi.json')
  const shapeOf = (name, { content = {} }: any = {}) =>
    Object.entries<any>(content).flatMap(([type, { schema }]) =>
      type === 'application/json' ? outline(schema, name) : [`${name}: ${type}`],
    )
  const routes = Object.entries<any>(paths).flatMap(([path, methods]) =>
    Object.entries<any>(methods).map(([method, { parameters, requestBody, responses }]) =>
      block(`${path} ${method.toUpperCase()}`, [
        ...parameters.flatMap((one) => outline(one.schema, `${one.in} ${one.name}`, one.required ? '' : '?')),
        ...shapeOf('request', requestBody),
        ...shapeOf('response', responses[200]),
      ]),
    ),
  )
  await expectSnapshot('http', [
    ...routes.toSorted(),
    block('errors', shapeOf('response', components.responses.Problem)),
  ])
})
