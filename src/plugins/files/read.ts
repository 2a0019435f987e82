import { ReinsError } from '../../kernel/errors.ts'
import { count } from '../../kernel/text.ts'
import { MAX_OUTPUT_BYTES } from '../../tools/limits.ts'
import { resolvePath } from '../../tools/paths.ts'
import { defineTool } from '../../tools/tool.ts'
import { decodeText, statExistingFile } from './access.ts'
import { scanLines } from './lines.ts'

const DEFAULT_LINES = 2000
const MAX_LINE_BYTES = 4000

export const read = defineTool({
  name: 'read',
  description: 'Read a text file. Each line comes after its number and a tab. Long files come in pages.',
  parameters: {
    type: 'object',
    properties: {
      file_path: { type: 'string' },
      offset: { type: 'integer', minimum: 0, description: 'First line to show, from 1' },
      limit: { type: 'integer', minimum: 1, description: `Most lines to show; default ${DEFAULT_LINES}` },
    },
    required: ['file_path'],
  },
  isConcurrencySafe: () => true,
  isReadOnly: () => true,
  async execute({ file_path, offset, limit = DEFAULT_LINES }, exec) {
    const path = resolvePath(file_path, exec)
    statExistingFile(path)
    const first = offset || 1
    const page: string[] = []
    let size = 0
    const range = { first, maxLineBytes: MAX_LINE_BYTES, signal: exec.signal }
    const lineCount = await scanLines(path, range, (bytes, number, isCut) => {
      const prefix = `${number}\t`
      size += prefix.length + bytes.length + 1
      if (page.length >= limit || size > MAX_OUTPUT_BYTES) {
        page.push(`[The file goes on: read it with offset ${number}.]`)
        return false
      }
      const text = decodeText(bytes, path, isCut).replaceAll(/^\uFEFF|\r$/g, '')
      page.push(prefix + text + (isCut ? ` [line cut at ${MAX_LINE_BYTES} bytes]` : ''))
      return true
    })
    if (lineCount === 0) return '[The file is empty.]'
    if (page.length === 0) throw new ReinsError('OUT_OF_RANGE', `${path} has only ${count(lineCount, 'line')}.`)
    return page.join('\n')
  },
})
