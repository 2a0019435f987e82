/** A key shorter than this is a placeholder, such as "none", and would match ordinary text. */
const MIN_KEY_LENGTH = 8
/** Shorter than this, the start of a key may be no more than its provider's prefix. */
const MIN_FRAGMENT_LENGTH = 16

export const REDACTED = '[redacted]'

export const isEnvFile = (path: string): boolean => /(^|\/)\.env(\.(?!example$|sample$|template$)[^/]+)?$/i.test(path)

/** Blanks each key, and what is left of one where the text was cut. */
export function redact(text: string, secrets: readonly string[]): string {
  for (const secret of secrets.filter(({ length }) => length >= MIN_KEY_LENGTH)) {
    const shortest = Math.min(secret.length, MIN_FRAGMENT_LENGTH)
    if (!text.includes(secret.slice(0, shortest)) && !text.includes(secret.slice(-shortest))) continue
    for (let length = secret.length; length >= shortest; length--) {
      text = text.replaceAll(secret.slice(0, length), REDACTED).replaceAll(secret.slice(-length), REDACTED)
    }
  }
  return text
}

/** Redacts text that comes in pieces. It holds back what may be the start of a key, until it gets `isLast`. */
export function streamRedactor(secrets: readonly string[]): (text: string, isLast?: boolean) => string {
  let held = ''
  return (piece, isLast = false) => {
    const text = held + piece
    const startsKey = (length: number): boolean =>
      secrets.some((secret) => length < secret.length && secret.startsWith(text.slice(-length)))
    let length = isLast ? 0 : Math.min(text.length, Math.max(0, ...secrets.map((secret) => secret.length)))
    while (length > 0 && !startsKey(length)) length--
    held = text.slice(text.length - length)
    return redact(text.slice(0, text.length - length), secrets)
  }
}

/** The environment for a child process. Keys are found by value, which also catches a copy under another name. */
export function environmentWithout(secrets: readonly string[]): NodeJS.ProcessEnv {
  const isKey = (name: string, value: string): boolean =>
    secrets.some((secret) =>
      secret.length >= MIN_KEY_LENGTH ? value.includes(secret) : value === secret && name.endsWith('_KEY'),
    )
  return Object.fromEntries(Object.entries(process.env).filter(([name, value = '']) => !isKey(name, value.trim())))
}
