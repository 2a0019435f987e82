import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { ChatRequest } from '../testing/chat-rules.ts'
import type { ScriptedReply } from '../testing/script.ts'
import { serveScriptedModel } from '../testing/server.ts'
import { EXIT } from './exit.ts'
import { runTask } from './run.ts'
import { paint } from './terminal.ts'

const PROMPT = 'fix the failing test'

const FILES = {
  'median.mjs': `export function median(numbers) {
  const sorted = [...numbers].sort()
  const middle = Math.floor(sorted.length / 2)
  return sorted.length % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2
}
`,
  'median.test.mjs': `import assert from 'node:assert/strict'
import { test } from 'node:test'
import { median } from './median.mjs'

test('an even count', () => assert.equal(median([4, 1, 3, 2]), 2.5))
test('numbers of different lengths', () => assert.equal(median([100, 9, 10]), 10))
`,
}

const runTests = { name: 'bash', arguments: { command: 'node --test' } }
const readFile = (file_path: string): { name: string; arguments: object } => ({
  name: 'read',
  arguments: { file_path },
})

const STEPS: ScriptedReply[] = [
  { text: "I'll run the tests to see what fails.", calls: [runTests] },
  { text: 'The median of 100, 9 and 10 is wrong. Now the code and its test.', calls: Object.keys(FILES).map(readFile) },
  {
    text: 'With no comparator, sort() orders numbers as strings, which puts 100 before 9.',
    calls: [
      {
        name: 'edit',
        arguments: { file_path: 'median.mjs', old_string: '.sort()', new_string: '.sort((a, b) => a - b)' },
      },
      runTests,
    ],
  },
]

/** The script claims success only if the last run of the tests really passed. */
function script({ messages }: ChatRequest, index: number): ScriptedReply {
  const lastResult = String(messages.at(-1)?.content)
  const step = STEPS[index]
  if (step) return step
  if (lastResult.startsWith('Error:')) return { error: { status: 400, message: `the tests still fail. ${lastResult}` } }
  return { text: 'Fixed: median() sorted its numbers as strings. It now sorts them by value, and both tests pass.' }
}

function makeRepository(folder: string): void {
  mkdirSync(folder)
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(folder, name), content)
  // Only so that `git diff` can show the fix afterwards. Without git the demo runs all the same.
  const env = { PATH: process.env.PATH }
  for (const args of [['init'], ['add', '.']]) spawnSync('git', args, { cwd: folder, env, stdio: 'ignore' })
}

/** `reins demo`. It returns the exit code. */
export async function demo(): Promise<number> {
  const say = (text: string): boolean => process.stderr.write(`${text}\n`)
  const home = mkdtempSync(join(tmpdir(), 'reins-demo-'))
  const cwd = join(home, 'repository')
  makeRepository(cwd)
  say(paint('bold', 'This is a demo with a scripted model: its replies are fixed, and served on this machine.'))
  say(`The provider, the loop, the tools and the log are the real ones.\n\n$ reins run "${PROMPT}"`)

  const server = await serveScriptedModel(script, { wordDelayMs: process.stderr.isTTY ? 30 : 0 })
  // The rule matters only where there is no sandbox.
  const flags = { model: 'compatible/scripted-demo', baseUrl: server.baseUrl, allow: ['bash(=node --test)'] }
  const exitCode = await runTask({ prompt: PROMPT, session: { cwd }, flags, home }).finally(server.close)
  if (exitCode === EXIT.done) {
    say(`\nThe fixed repository and the session's log are in ${home}`)
    say('For a real model, export DEEPSEEK_API_KEY and use "reins run" in a repository of your own.')
  }
  return exitCode
}
