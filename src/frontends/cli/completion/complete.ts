// Works out what may come next on a command line, from the definitions of the commands.
import type { Argument, Command, Option } from 'commander'
import { printable } from '../../../util/printable.ts'
import { oneLine } from '../../../util/text.ts'
import { EXIT } from '../output/exit.ts'
import { print } from '../output/print.ts'
import { FILES } from './scripts.ts'
import { type Candidate, valuesFor } from './values.ts'

/** Where the words before the cursor lead. */
interface Position {
  readonly command: Command
  /** The number of arguments that `command` has been given. */
  readonly given: number
  /** The option that the next word is a value of. */
  readonly option?: Option
  readonly isPastOptions?: boolean
}

/** A value is offered to a shell, which may put it on the line as it is. */
const PLAIN_WORD = /^[\w@%+=:,./-]+$/
const DEFAULT_COMMANDS = ['chat', 'list']

/** The subcommand that runs if none is named. */
const runnerOf = (command: Command): Command =>
  command.commands.find((one) => DEFAULT_COMMANDS.includes(one.name())) ?? command

const optionsOf = (command: Command): Option[] =>
  [...new Set([runnerOf(command), command])].flatMap((one) => one.createHelp().visibleOptions(one))

const optionNamed = (command: Command, word: string): Option | undefined =>
  optionsOf(command).find(({ long, short }) => word === long || word === short)

function advance({ command, given, option, isPastOptions }: Position, word: string): Position {
  const isFlag = word.startsWith('-') && !isPastOptions
  if (option && (option.required || !isFlag)) return { command, given }
  if (isFlag) {
    const named = optionNamed(command, word)
    const takesValue = named?.required || named?.optional
    return { command, given, option: takesValue ? named : undefined, isPastOptions: word === '--' }
  }
  const subcommand = given === 0 && command.commands.find((one) => one.name() === word)
  if (subcommand) return { command: subcommand, given: 0 }
  const isHelp = given === 0 && word === 'help' && command.commands.length > 0
  return { command, given: isHelp ? 0 : given + 1, isPastOptions }
}

async function valuesOf(taker: Option | Argument | undefined): Promise<Candidate[] | typeof FILES> {
  if (!taker) return []
  if (taker.argChoices) return taker.argChoices.map((value) => ({ value }))
  const placeholder = 'flags' in taker ? (/[<[](.*)[>\]]/.exec(taker.flags)?.[1] ?? '') : taker.name()
  return ['file', 'path', 'folder'].includes(placeholder) ? FILES : valuesFor(taker.name(), placeholder)
}

async function candidatesAt(position: Position, word: string): Promise<Candidate[] | typeof FILES> {
  const { command, given, option, isPastOptions } = position
  const isFlag = word.startsWith('-') && !isPastOptions
  if (option && (option.required || !isFlag)) return valuesOf(option)
  if (isFlag && word.includes('=')) {
    const [flag = ''] = word.split('=')
    const values = await valuesOf(optionNamed(command, flag))
    return values === FILES ? values : values.map((one) => ({ ...one, value: `${flag}=${one.value}` }))
  }
  if (isFlag)
    return optionsOf(command).map(({ long, short = '', description }) => ({ value: long ?? short, description }))
  if (given === 0 && command.commands.length > 0) {
    const visible = command.createHelp().visibleCommands(command)
    return visible.map((one) => ({ value: one.name(), description: one.summary() || one.description() }))
  }
  const last = command.registeredArguments.at(-1)
  return valuesOf(command.registeredArguments[given] ?? (last?.variadic ? last : undefined))
}

/** Prints each way to complete the last of `words`, with a tab and its description. */
export async function printCompletions(words: readonly string[], _flags: unknown, self: Command): Promise<number> {
  const word = words.at(-1) ?? ''
  const position = words.slice(0, -1).reduce(advance, { command: self.parent ?? self, given: 0 })
  // A broken configuration, or a folder that is no repository, has nothing to offer.
  const candidates = await candidatesAt(position, word).catch(() => [])
  if (candidates === FILES) print(FILES)
  else {
    for (const { value, description = '' } of new Map(candidates.map((one) => [one.value, one])).values())
      if (value.startsWith(word) && PLAIN_WORD.test(value)) print(`${value}\t${printable(oneLine(description, 80))}`)
  }
  return EXIT.done
}
