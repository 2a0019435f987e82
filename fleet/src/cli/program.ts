import { Command } from 'commander'

/** The command line. Each command is loaded when it runs, since Temporal's worker takes long to load. */
export function createProgram(): Command {
  const program = new Command('reins-fleet')
    .description('Runs reins on many machines, over Temporal and PostgreSQL. Try it with "reins-fleet dev".')
    .exitOverride()

  return program
}
