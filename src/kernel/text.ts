/** A key shorter than this is a placeholder, such as "none", and would match ordinary text. */
const MIN_SECRET_LENGTH = 8

export function redact(text: string, secrets: readonly string[]): string {
  return secrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text)
}

/** The start of `text` on one line, of at most `width` characters. */
export function oneLine(text: string, width: number): string {
  const line = text
    .trimStart()
    .slice(0, width * 4)
    .replaceAll(/\s+/g, ' ')
    .trimEnd()
  return line.length <= width ? line : `${line.slice(0, width - 1).replace(/[\uD800-\uDBFF]$/, '')}…`
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`
}
