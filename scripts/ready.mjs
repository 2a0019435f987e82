// Installs and builds whatever is missing or stale, so that the npm scripts work on a fresh clone.
import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { hasFleet } from './fleet-package.mjs'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

const readJson = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {})
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0

function run(command, args) {
  // Progress goes to stderr: stdout belongs to the command that comes next.
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2] })
  if (error) throw error
  if (status !== 0) process.exit(status ?? 1)
}

const { dependencies, devDependencies } = readJson('package.json')
const isInstalled = ([name, version]) => readJson(`node_modules/${name}/package.json`).version === version
if (!Object.entries({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  // The flags undo what an outer `npm install --global` or `npm pack --dry-run` passes down in the environment.
  run('npm', ['ci', '--ignore-scripts', '--include=dev', '--global=false', '--location=project', '--dry-run=false'])
}

const below = (folder) => [
  folder,
  ...readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((path) => `${folder}/${path}`),
]
const isStale = (output, inputs) => Math.max(...inputs.map(modified)) > modified(output)

const inputs = [...below('src'), ...below('web'), 'package.json', 'package-lock.json', 'scripts/build.mjs']
if (isStale('dist/THIRD-PARTY.md', inputs)) run(process.execPath, ['scripts/build.mjs'])
if (hasFleet && (isStale('fleet/dist', below('fleet/src')) || !existsSync('fleet/node_modules/reins')))
  run(process.execPath, ['scripts/fleet.mjs', 'build'])
