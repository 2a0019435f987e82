export type Awaitable<T> = T | Promise<T>

/** Takes a registration back. It also runs by itself when the plugin or agent that registered goes away. */
export type Undo = () => unknown

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** The fields that have a value, for laying one set of settings over another. */
export function stated<Fields extends object>(fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>
}

const deeplyFrozen = new WeakSet<object>()

/** Freezes in place. A value that came through here before, such as a message inside an event, is not walked again. */
export function deepFreeze<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value
  if (Object.isFrozen(value)) {
    if (deeplyFrozen.has(value)) return value
    deeplyFrozen.add(value)
  }
  Object.freeze(value)
  for (const key in value) deepFreeze(value[key])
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
