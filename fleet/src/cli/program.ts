import { Command } from 'commander'
import type { FleetFlags } from '../settings.ts'
import type { WorkerFlags } from '../worker/command.ts'
import { withWorkerFlags } from '../worker/flags.ts'
import { withFleetFlags } from './options.ts'

/** The command line. Each command is loaded when it runs, since Temporal's worker takes long to load. */
export function createProgram(): Command {
  const program = new Command('reins-fleet')
    .description('Runs reins on many machines, over Temporal and PostgreSQL. Try it with "reins-fleet dev".')
    .exitOverride()

  withFleetFlags(withWorkerFlags(program.command('worker')))
    .description("Run the fleet's sessions on this machine, with its configuration and model keys")
    .action(async (flags: FleetFlags & WorkerFlags) => {
      const settings = (await import('../settings.ts')).resolveSettings(flags)
      await (await import('../worker/command.ts')).runWorkerCommand(settings, flags)
    })

  return program
}
