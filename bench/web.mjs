// Times how long the browser app takes to open a long session and a short one. It needs chromium on PATH.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { chromium } from 'playwright-core'
import { boot, userMessage } from '../dist/index.js'
import { scriptedAdapter } from '../dist/testing.js'

const SIZES = [50, 5000]
const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
const home = mkdtempSync(join(tmpdir(), 'reins-bench-'))
const cwd = join(home, 'work')
mkdirSync(cwd)
writeFileSync(join(cwd, 'data.txt'), `${'a line of a file '.repeat(6)}\n`.repeat(5100))

/** One turn in which each step says a little and reads 2 KiB. */
async function record(steps) {
  const ctx = await boot({ home, cwd, profile: 'minimal' })
  const step = (index) => ({
    text: `Step **${index}**.`,
    calls: [{ name: 'read', arguments: { file_path: 'data.txt', offset: index + 1, limit: 20 } }],
  })
  ctx.llm.registerAdapter(
    ['mock'],
    scriptedAdapter((_request, index) => (index < steps - 1 ? step(index) : { text: 'That is all.' })),
  )
  const { agent, dispose } = await ctx.agents.create({
    sessionId: `of${steps}`,
    cwd,
    agentOptions: { provider: 'mock', model: 'm' },
  })
  agent.followup(userMessage('read'))
  await agent.whenIdle()
  await dispose()
  await ctx.fiber.dispose()
}
for (const steps of SIZES) await record(steps)

const server = spawn(process.execPath, [CLI, 'web', '--no-open'], {
  cwd,
  env: { PATH: process.env.PATH, HOME: home, REINS_HOME: home },
})
const address = new URL(String(await once(server.stdout, 'data')).trim())
const browser = await chromium.launch({
  executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
})
const context = await browser.newContext()
await (await context.newPage()).goto(address.href)

/** From the start of a page load, in a new tab, until the session's last words are in the page. */
async function timeToOpen(steps) {
  const page = await context.newPage()
  await page.goto(`${address.origin}/#/of${steps}`, { waitUntil: 'commit' })
  const time = await page.evaluate(`new Promise((resolve) => {
    const look = () => (document.body?.textContent.includes('That is all.') ? resolve(performance.now()) : requestAnimationFrame(look))
    look()
  })`)
  await page.close()
  return time
}

const times = SIZES.map(() => [])
for (let round = 0; round < 11; round++)
  for (const [index, steps] of SIZES.entries()) times[index].push(await timeToOpen(steps))
const [short, long] = times.map((each) => each.toSorted((a, b) => a - b)[5])
console.log(
  `Opening ${SIZES[0]} steps: ${short.toFixed(0)} ms. Opening ${SIZES[1]}: ${long.toFixed(0)} ms. Ratio ${(long / short).toFixed(2)} (target: under 2)`,
)
console.log(`The first time for each: ${times.map(([first]) => `${first.toFixed(0)} ms`).join(' and ')}`)
await browser.close()
server.kill()
await once(server, 'exit')
rmSync(home, { recursive: true })
if (long / short >= 2) process.exitCode = 1
