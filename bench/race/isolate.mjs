import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { networkInterfaces } from 'node:os'
import { stopPeer } from './measure.mjs'

// Starts this script again inside a new network namespace that has loopback and nothing else. It returns only there.
export async function isolate(die) {
  if (!process.env.RACE_ISOLATED) {
    const inner = spawn(
      'unshare',
      [process.getuid() === 0 ? '-n' : '-rn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'race', ...process.argv],
      { stdio: 'inherit', env: { ...process.env, RACE_ISOLATED: '1', PATH: `${process.env.PATH}:/usr/sbin:/sbin` } },
    )
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => inner.kill(signal))
    const [status] = await once(inner, 'exit').catch((error) => die(`cannot run unshare: ${error.message}`))
    process.exit(status ?? 1)
  }
  if (Object.keys(networkInterfaces()).join() !== 'lo') die('refusing to run with a network other than loopback')
  for (const signal of ['SIGINT', 'SIGTERM'])
    process.on(signal, () => {
      stopPeer()
      process.exit(130)
    })
}
