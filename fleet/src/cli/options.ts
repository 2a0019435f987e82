import { type Command, Option } from 'commander'

/** Each flag, what follows `REINS_FLEET_` in the name of its environment variable, and its help. */
const FLEET_FLAGS = [
  ['--database <url>', 'DATABASE', "PostgreSQL's URL; by default, that of a running reins-fleet dev"],
  ['--temporal <host:port>', 'TEMPORAL', "Temporal's address"],
  ['--namespace <name>', 'NAMESPACE', "Temporal's namespace (default: default)"],
  ['--task-queue <name>', 'TASK_QUEUE', "Temporal's task queue, one for each database (default: reins)"],
  ['--tls', 'TLS', 'use TLS to Temporal; each flag below implies it'],
  ['--tls-ca <file>', 'TLS_CA', "the authority that signed Temporal's certificate"],
  ['--tls-cert <file>', 'TLS_CERT', 'a client certificate for Temporal'],
  ['--tls-key <file>', 'TLS_KEY', "that certificate's key"],
  ['--tls-server-name <name>', 'TLS_SERVER_NAME', "the name in Temporal's certificate, if it is not the host"],
  ['--api-key-file <file>', 'API_KEY_FILE', "Temporal's API key; REINS_FLEET_API_KEY holds the key itself"],
] as const

/** Adds the flags that `resolveSettings` reads. */
export function withFleetFlags(command: Command): Command {
  for (const [flag, variable, help] of FLEET_FLAGS) {
    command.addOption(new Option(flag, help).env(`REINS_FLEET_${variable}`).helpGroup('The fleet:'))
  }
  return command
}

const collect = (value: string, values: string[] = []): string[] => [...values, value]

/** The flags of `reins run` that choose plugins. A worker reads them. */
export function withRowFlags(command: Command): Command {
  return command
    .option('--profile <name>', 'the set of plugins: default, minimal, chat or one that the workers have')
    .option('--plugin <path>', 'load a plugin from a file or a package on the workers; can be repeated', collect)
    .option('--set <row.key=value>', 'change a setting; can be repeated', collect)
}
