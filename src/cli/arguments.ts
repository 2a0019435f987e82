import { InvalidArgumentError } from 'commander'

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 up.')
  return Number(text)
}

export function positiveAmount(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0)
    throw new InvalidArgumentError('It must be a number above 0, such as 2.50.')
  return Number(text)
}

/** An action that loads its code only once its command is chosen, and sets the exit code from what that returns. */
export function lazily<Module, Args extends unknown[]>(
  load: () => Promise<Module>,
  pick: (module: Module) => (...args: Args) => Promise<number>,
): (...args: Args) => Promise<void> {
  return async (...args) => {
    process.exitCode = await pick(await load())(...args)
  }
}
