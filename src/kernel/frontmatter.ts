import { isRecord } from './values.ts'

export interface Document {
  readonly fields: Readonly<Record<string, unknown>>
  readonly body: string
}

/** People write `description: Use when: …` and `argument-hint: [a] [b]`, which is not YAML but is clear enough. */
function withPlainValuesQuoted(head: string): string {
  return head.replaceAll(
    /^([\w-]+):[ \t]+(?![|>"'])(.*\S)[ \t]*$/gm,
    (_line, key: string, value: string) => `${key}: ${JSON.stringify(value)}`,
  )
}

/** Markdown with an optional head of YAML between `---` lines. It throws if the head can't be read. */
export async function parseFrontmatter(text: string): Promise<Document> {
  const [whole, head] = /^\s*---[ \t]*\n([^]*?)^---[ \t]*$/m.exec(text) ?? []
  if (whole === undefined || head === undefined || !text.startsWith(whole)) return { fields: {}, body: text.trim() }
  const { parseDocument } = await import('yaml')
  const strict = parseDocument(head, { prettyErrors: false })
  const document =
    strict.errors.length === 0 ? strict : parseDocument(withPlainValuesQuoted(head), { prettyErrors: false })
  const [error] = document.errors
  if (error) throw new Error(`its front matter is not YAML (${error.message})`)
  const fields: unknown = document.toJS() ?? {}
  if (!isRecord(fields)) throw new Error('its front matter is not a list of "key: value" lines')
  return { fields, body: text.slice(whole.length).trim() }
}
