// Makes docs/terminal.svg from a run of the demo in tmux. Usage: picture.mjs [light] > file.svg
import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

const [COLUMNS, ROWS, CELL, LINE, MARGIN] = [96, 44, 8.4, 19, 18]
const THEMES = {
  dark: { paper: '#16181d', ink: '#d7dae0', 31: '#ef7580', 32: '#98c379', 34: '#61afef', 35: '#c678dd', 36: '#56b6c2' },
  light: {
    paper: '#ffffff',
    ink: '#1f2328',
    31: '#cf222e',
    32: '#116329',
    34: '#0969da',
    35: '#8250df',
    36: '#1b7c83',
  },
}
const theme = THEMES[process.argv[2] ?? 'dark']

const home = mkdtempSync(join(tmpdir(), 'reins-picture-'))
const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, LANG: 'C.UTF-8' }
const tmux = (...args) =>
  execFileSync('tmux', ['-u', '-S', join(home, 'tmux'), '-f', '/dev/null', ...args], {
    cwd: home,
    env,
    encoding: 'utf8',
  })

async function shown(text) {
  for (;;) {
    const screen = tmux('capture-pane', '-p', '-e')
    if (screen.includes(text)) return screen
    await delay(10)
  }
}

async function capture() {
  const cli = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
  tmux('new-session', '-d', '-x', `${COLUMNS}`, '-y', `${ROWS}`, process.execPath, cli)
  await shown('Welcome')
  tmux('send-keys', 'demo', 'Enter')
  await shown('/help')
  tmux('send-keys', 'Enter')
  await shown('puts 100')
  await shown('a - b')
  tmux('send-keys', 'cover the empty list too', 'Enter', 'then update the changelog', 'Tab', 'and explain')
  return shown('later')
}

function textsOf(line, row, style) {
  let column = 0
  // oxlint-disable-next-line no-control-regex
  return line.split(/\u001B\[([\d;]*)m/).flatMap((piece, index) => {
    if (index % 2 === 1) {
      for (const code of piece.split(';').map(Number)) {
        if (code === 0 || code === 22) style.isBold = style.isDim = false
        if (code === 0 || code === 39 || code in theme) style.fill = theme[code]
        style.isBold ||= code === 1
        style.isDim ||= code === 2
      }
      return []
    }
    const [start, { length }] = [column, Array.from(piece)]
    column += length
    if (piece.trim() === '') return []
    const look = `${style.fill ? ` fill="${style.fill}"` : ''}${style.isBold ? ' font-weight="700"' : ''}${style.isDim ? ' opacity=".6"' : ''}`
    const place = `x="${(MARGIN + start * CELL).toFixed(1)}" y="${MARGIN + (row + 0.8) * LINE}" textLength="${(length * CELL).toFixed(1)}"`
    return `<text ${place}${look}>${piece.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll(' ', '\u00A0')}</text>`
  })
}

const screen = await capture().finally(() => tmux('kill-server'))
await delay(500)
rmSync(home, { recursive: true, maxRetries: 5 })
// The first lines name the scratch folder.
const lines = screen.trimEnd().split('\n').slice(3)
const style = {}
console.log(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${(COLUMNS * CELL + 2 * MARGIN).toFixed(0)} ${lines.length * LINE + 2 * MARGIN}">
<rect width="100%" height="100%" rx="10" fill="${theme.paper}"/>
<g font-family="ui-monospace, Menlo, 'DejaVu Sans Mono', monospace" font-size="14" fill="${theme.ink}">
${lines.flatMap((line, row) => textsOf(line, row, style)).join('\n')}
</g>
</svg>`)
