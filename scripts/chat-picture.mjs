// Makes docs/web-chat.png from a run with a scripted model. Usage: chat-picture.mjs FILE [light|dark] [WIDTH]
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { chromium } from 'playwright-core'
import { serveScriptedModel } from '../dist/testing.js'

const [path, colorScheme = 'light', width = '1200'] = process.argv.slice(2)
const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
const home = mkdtempSync(join(tmpdir(), 'reins-picture-'))
const env = { PATH: process.env.PATH, HOME: home }

const call = (name, args) => ({ name, arguments: args })
const FIX = [
  {
    reasoning: 'The test sorts 100, 9 and 10, so I should look at how median() orders them.',
    calls: [call('bash', { command: 'node --test' }), call('read', { file_path: 'median.mjs' })],
  },
  {
    text: 'With no comparator, `sort()` orders numbers **as strings**, which puts 100 before 9.',
    calls: [
      call('edit', { file_path: 'median.mjs', old_string: '.sort()', new_string: '.sort((a, b) => a - b)' }),
      call('bash', { command: 'node --test' }),
    ],
  },
  {
    text: 'The test passes now. I will push the fix.',
    calls: [call('bash', { command: 'git push origin fix-median', unsandboxed: true })],
  },
]
const model = await serveScriptedModel(({ messages }) => {
  const step = messages.filter(({ role }) => role === 'assistant').length
  const usage = { inputTokens: 900, cacheReadTokens: 9000 + step * 1000, outputTokens: 240 }
  return {
    usage,
    ...(messages.some(({ content }) => content.startsWith('Fix the failing')) ? FIX[step] : { text: 'Done.' }),
  }
})

const FILES = {
  '.reins/config.yaml': `models:
  default: local/scripted
  providers:
    local: { baseUrl: '${model.baseUrl}', contextWindow: 128000, price: { input: 3, cacheRead: 0.3, output: 15 } }
environment: false`,
  'stats/median.mjs': `export function median(numbers) {
  const sorted = [...numbers].sort()
  return sorted[Math.floor(sorted.length / 2)]
}
`,
  'stats/median.test.mjs': `import assert from 'node:assert'\nimport { median } from './median.mjs'\nassert.equal(median([100, 9, 10]), 10)\n`,
  'website/index.html': '',
}
for (const [name, text] of Object.entries(FILES)) {
  mkdirSync(join(home, name, '..'), { recursive: true })
  writeFileSync(join(home, name), text)
}
const reins = (folder, ...args) =>
  spawn(process.execPath, [CLI, ...args], { cwd: join(home, folder), env, stdio: ['ignore', 'pipe', 'ignore'] })
for (const [folder, prompt] of [
  ['website', 'Move the blog to the new layout'],
  ['website', 'Why is the build slow?'],
  ['stats', 'Add a percentile function'],
  ['stats', 'Review the README'],
]) {
  await once(reins(folder, 'run', prompt), 'exit')
}

const server = reins('stats', 'web', '--no-open', '--port', '0')
const browser = await chromium.launch({
  executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
})
const page = await browser.newPage({ colorScheme, viewport: { width: Number(width), height: 900 } })
await page.goto(String(await once(server.stdout, 'data')).trim())
const box = page.getByRole('textbox', { name: 'Message' })
await box.fill('Fix the failing test, and push it')
await box.press('Enter')
await page.getByRole('button', { name: 'Allow once' }).waitFor()
await box.fill('Then add a test for the empty list')
await box.press('Alt+Enter')
await page.getByRole('button', { name: 'Drop' }).waitFor()
await page.waitForTimeout(500)
await page.screenshot({ path })

await browser.close()
server.kill()
await Promise.all([once(server, 'exit'), model.close()])
rmSync(home, { recursive: true })
