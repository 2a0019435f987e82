// Makes docs/trajectory.png: the real loop runs a scripted model and tools, and Chromium opens the exported page.
// Usage: trajectory-picture.mjs [file.png] [light|dark] [width]
import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { chromium } from 'playwright-core'
import { compaction, Context, core, cost, defineTool, jsonlStore, retry, userMessage } from '../dist/index.js'
import { scriptedAdapter } from '../dist/testing.js'

const [path = 'docs/trajectory.png', colorScheme = 'light', width = '1200'] = process.argv.slice(2)
const home = mkdtempSync(join(tmpdir(), 'reins-picture-'))

const PARAMETERS = { grep: 'pattern', glob: 'pattern', read: 'file_path', edit: 'file_path', bash: 'command' }
const OUTPUTS = {
  grep: (pattern, line) => `src/refund.ts:${12 + line * 7}: ${pattern}(lines)`,
  glob: (_, line) => `test/refund/case-${line + 1}.test.ts`,
  read: (file, line) => (line === 0 ? `1 // ${file}` : `${line + 1} export const rate${line} = cents(${line * 25})`),
  edit: (file) => `Edited ${file}`,
  bash: (_, line) => `ok ${line + 1} - refunds an order of ${line + 2} lines`,
}
/** By a call's argument, how long it takes and how much it prints. */
const efforts = new Map()
function use(name, subject, ms, lines = 60) {
  efforts.set(subject + name, { ms, lines })
  return { name, arguments: { [PARAMETERS[name]]: subject } }
}
const replies = [
  {
    text: 'I will find the code and its tests.',
    calls: [use('grep', 'refundTotal', 620), use('glob', '**/*refund*', 210), use('read', 'README.md', 380)],
  },
  { calls: [use('read', 'src/refund.ts', 260, 420), use('read', 'src/money.ts', 150, 300)] },
  { calls: [use('bash', 'npm test -- refund', 1700, 380)] },
  { error: { status: 529, message: 'The model is overloaded' } },
  { text: 'Each line is rounded before the sum is taken.', calls: [use('edit', 'src/refund.ts', 120, 30)] },
  {
    calls: [
      use('grep', 'roundCents', 700, 260),
      use('read', 'src/invoice.ts', 240, 400),
      use('read', 'src/tax.ts', 420, 300),
    ],
  },
  { calls: [use('bash', 'npm test', 1100, 400)] },
  { calls: [use('edit', 'src/invoice.ts', 140, 30)] },
  { text: 'Refunds now round once, on the total, and so do invoices. All 214 tests pass.' },
  { calls: [use('read', 'CHANGELOG.md', 180, 200), use('grep', 'rounding', 450)] },
  { calls: [use('edit', 'CHANGELOG.md', 130, 10)] },
  { calls: [use('bash', 'npm run release', 60_000)] },
]
const notes = {
  text: 'refundTotal rounded each line, and is fixed. invoice.ts has the same fault; keep the API as it is.',
}

const ctx = new Context()
for (const plugin of [core, cost, retry, compaction]) await ctx.plugin(plugin)
await ctx.plugin(jsonlStore, { home })
const adapter = scriptedAdapter(({ messages }) =>
  messages.at(-1).source.plugin === 'compaction' ? notes : replies.shift(),
)
let cached = ''
ctx.llm.registerAdapter(['scripted'], {
  describe: () => ({ contextWindow: 32_000 }),
  costOf: (_, usage) => (usage.inputTokens * 3 + usage.cacheReadTokens * 0.3 + usage.outputTokens * 15) / 1e6,
  async *stream(request) {
    const prompt = JSON.stringify([request.tools, ...request.messages.map(({ content }) => content)])
    let shared = 0
    while (shared < cached.length && cached[shared] === prompt[shared]) shared++
    await delay(250 + (prompt.length - shared) / 80)
    let outputTokens = 0
    for await (const chunk of adapter.stream(request)) {
      outputTokens += 22
      if (chunk.type === 'finish' && !chunk.reason.failure) {
        const [inputTokens, cacheReadTokens] = [prompt.length - shared, shared].map((length) => Math.round(length / 4))
        cached = prompt
        yield { type: 'usage', usage: { inputTokens, cacheReadTokens, outputTokens } }
      }
      yield chunk
      await delay(35)
    }
  },
})
for (const [name, parameter] of Object.entries(PARAMETERS)) {
  const execute = async ({ [parameter]: subject }, { agent, signal }) => {
    const { ms, lines } = efforts.get(subject + name)
    if (subject === 'npm test -- refund')
      setTimeout(() => agent.steer(userMessage('Keep the public API as it is')), 500)
    if (subject === 'npm run release') setTimeout(() => agent.cancel({ kind: 'user' }), 900)
    await delay(ms, undefined, { signal })
    return Array.from({ length: lines }, (_, line) => OUTPUTS[name](subject, line)).join('\n')
  }
  const description = `Does what ${name} does. `.repeat(60)
  ctx.tools.register(
    defineTool({ name, description, parameters: { type: 'object' }, isConcurrencySafe: () => true, execute }),
  )
}

const { agent } = await ctx.agents.create({ agentOptions: { provider: 'scripted', model: 'coder' } })
for (const prompt of ['Refunds are off by a cent. Find out why, and fix it.', 'Add it to the changelog']) {
  agent.followup(userMessage(prompt))
  await agent.whenIdle()
  await delay(700)
}
await ctx.fiber.dispose()

const cli = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
const html = execFileSync(process.execPath, [cli, 'sessions', 'export', agent.id, '--html'], {
  env: { REINS_HOME: home },
  maxBuffer: Infinity,
})
writeFileSync(join(home, 'page.html'), html)
const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim()
const browser = await chromium.launch({
  executablePath,
  args: ['--disable-lcd-text', '--disable-font-subpixel-positioning'],
})
const page = await browser.newPage({
  viewport: { width: Number(width), height: width < 760 ? 1400 : 788 },
  colorScheme,
})
await page.goto(`file://${home}/page.html`)
await page.getByLabel('Next step').waitFor()
while (!(await page.getByText('Cache miss:').isVisible())) await page.getByLabel('Previous step').click()
await page.getByText('messages removed').waitFor()
await page.mouse.move(0, 0)
await page.screenshot({ path })
await browser.close()
rmSync(home, { recursive: true })
