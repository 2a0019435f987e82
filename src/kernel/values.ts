export type Awaitable<T> = T | Promise<T>

/** Takes a registration back. It also runs by itself when the plugin or agent that registered goes away. */
export type Undo = () => unknown

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** The fields that have a value, for laying one set of settings over another. */
export function stated<Fields extends object>(fields: Fields): Partial<Fields> {
  const given: Partial<Fields> = {}
  for (const key in fields) if (fields[key] !== undefined) given[key] = fields[key]
  return given
}

/** This deep, a value that is frozen already is not walked again, or a cycle would never end. */
const CYCLE_DEPTH = 10

/** Freezes in place. */
export function deepFreeze<T>(value: T, depth = 0): T {
  if (typeof value !== 'object' || value === null || (depth > CYCLE_DEPTH && Object.isFrozen(value))) return value
  Object.freeze(value)
  if (Array.isArray(value)) for (let index = 0; index < value.length; index++) deepFreeze(value[index], depth + 1)
  else for (const key in value) deepFreeze(value[key], depth + 1)
  return value
}

/** The value of a JSON text, or undefined if it is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}
