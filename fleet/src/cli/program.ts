import { Command } from 'commander'
import { addBatchFlags } from 'reins/batch'
import type { FleetFlags } from '../settings/settings.ts'
import { VERSION } from '../version.ts'
import type { WorkerFlags } from '../worker/command.ts'
import { withWorkerFlags } from '../worker/flags.ts'
import type { FleetBatchFlags } from './batch.ts'
import { withFleetFlags, withRowFlags } from './options.ts'

/** The command line. Each command is loaded when it runs, since Temporal's worker takes long to load. */
export function createProgram(): Command {
  const program = new Command('reins-fleet')
    .description('Runs reins on many machines, over Temporal and PostgreSQL. Try it with "reins-fleet dev".')
    .version(VERSION)
    .exitOverride()

  withWorkerFlags(program.command('dev'))
    .description('Start PostgreSQL, Temporal and a worker on loopback, which the other commands then find')
    .action(async (flags: WorkerFlags) => (await import('../dev/command.ts')).dev(flags))

  withFleetFlags(withRowFlags(addBatchFlags(program.command('batch'))))
    .description("Do the tasks of a file on the fleet's workers. Run it again to go on watching, or after a stop")
    .argument('<file>', 'the tasks, as JSON lines')
    .action(async (file: string, flags: FleetBatchFlags) => (await import('./batch.ts')).batch(file, flags))

  withFleetFlags(program.command('cancel'))
    .description('Stop a batch. Its unfinished tasks go on when it is run again')
    .argument('<dir>', "the batch's output folder")
    .action(async (folder: string, flags: FleetFlags) => (await import('./batch.ts')).cancel(folder, flags))

  withFleetFlags(withWorkerFlags(program.command('worker')))
    .description("Run the fleet's sessions on this machine, with its configuration and model keys")
    .action(async (flags: FleetFlags & WorkerFlags) => {
      const settings = (await import('../settings/settings.ts')).resolveSettings(flags)
      await (await import('../worker/command.ts')).runWorkerCommand(settings, flags)
    })

  withFleetFlags(program.command('serve'))
    .description("Serve the web app and the HTTP API over the fleet's sessions")
    .option('--port <number>', 'the port on 127.0.0.1 (default: 7346, or a free one)')
    .option(
      '--repo <repo>',
      'the path or git URL to offer for a new session, with #REF if need be (default: this folder)',
    )
    .option('--setup <command>', 'run this in each checkout of a new session')
    .option('--model <provider/id>', "the model of new sessions (default: the worker's)")
    .option('--base-url <url>', "that model's address, as the workers reach it")
    .action(async (flags: FleetFlags) => (await import('../client/serve.ts')).serve(flags))

  withFleetFlags(program.command('pull'))
    .description('Copy a session, its subagents and its files to this machine, for reins --resume')
    .argument('<id>', "the session's id, or the start of it")
    .argument('[dir]', 'an empty or new folder for the files (default: ./ID)')
    .option('--repo <repo>', "where to find the session's repository, if not where the workers do")
    .action(async (id: string, folder: string | undefined, flags: FleetFlags) =>
      (await import('../pull.ts')).run(id, folder, flags),
    )

  return program
}
