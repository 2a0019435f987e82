import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect } from 'vitest'
import { eventually, serve, workspace } from './system.ts'
import { openTerminal } from './tmux.ts'

/** The terminal UI in tmux, on a scripted model. */
export async function openTui(context, script, { files = {}, args = '', env = {}, size = {}, wordDelayMs = 0 } = {}) {
  const place = workspace(files)
  const server = await serve(script, { wordDelayMs })
  const terminal = openTerminal(context, { ...place, env: { ...place.env, ...env } }, size)
  const start = async (more) => {
    terminal.type(`clear; reins --set environment=false ${more}`)
    await eventually(() => expect(terminal.screen()).toMatch(/\/help$/))
  }
  await start(`${server.flags.join(' ')} ${args}`)
  const say = async (text, key = 'Enter') => {
    terminal.write(text)
    await eventually(() => expect(terminal.screen()).toContain(text))
    terminal.press(key)
  }
  return {
    ...place,
    ...terminal,
    requests: server.requests,
    start,
    say,
    /** A question ignores keys for a moment after it shows, as a person would. */
    async answer(question, key) {
      await terminal.shows(question)
      await new Promise((resolve) => setTimeout(resolve, 300))
      terminal.press(key)
    },
    /** What the editor holds. */
    draft: () =>
      /^─+\n([^─]*)\n─+\n[^─]*$/m
        .exec(terminal.capture().split('\n').slice(-14).join('\n'))?.[1]
        .replaceAll(/^ {2}/gm, '')
        .trim(),
    pid() {
      const folder = dirname(place.logPaths()[0])
      return JSON.parse(
        readFileSync(
          join(
            folder,
            readdirSync(folder).find((name) => name.endsWith('.holder'))!,
          ),
          'utf8',
        ),
      ).pid
    },
  }
}
