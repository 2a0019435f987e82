/** A key shorter than this is a placeholder, such as "none", and would match ordinary text. */
const MIN_KEY_LENGTH = 8
/** Shorter than this, the start of a key may be no more than its provider's prefix. */
const MIN_FRAGMENT_LENGTH = 16

/** Blanks each key, and what is left of one where the text was cut. */
export function redact(text: string, secrets: readonly string[]): string {
  for (const secret of secrets.filter(({ length }) => length >= MIN_KEY_LENGTH)) {
    const shortest = Math.min(secret.length, MIN_FRAGMENT_LENGTH)
    if (!text.includes(secret.slice(0, shortest)) && !text.includes(secret.slice(-shortest))) continue
    for (let length = secret.length; length >= shortest; length--) {
      text = text.replaceAll(secret.slice(0, length), '[redacted]').replaceAll(secret.slice(-length), '[redacted]')
    }
  }
  return text
}

/** The environment for a child process. Keys are found by value, which also catches a copy under another name. */
export function environmentWithout(secrets: readonly string[]): NodeJS.ProcessEnv {
  const isKey = (name: string, value: string): boolean =>
    secrets.includes(value) && (value.length >= MIN_KEY_LENGTH || name.endsWith('_KEY'))
  return Object.fromEntries(Object.entries(process.env).filter(([name, value = '']) => !isKey(name, value.trim())))
}
