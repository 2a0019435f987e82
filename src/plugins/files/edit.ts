import { readFile } from 'node:fs/promises'
import { ReinsError } from '../../kernel/errors.ts'
import { count } from '../../kernel/text.ts'
import { resolvePath } from '../../tools/paths.ts'
import { defineTool } from '../../tools/tool.ts'
import { decodeText, replaceFile, statExistingFile } from './access.ts'
import { findMatches, replaceMatches } from './matches.ts'

const MAX_FILE_MIB = 64

export const edit = defineTool({
  name: 'edit',
  description:
    'Replace text in a file. old_string must match exactly, without the line numbers that read adds, and only once unless replace_all is set.',
  parameters: {
    type: 'object',
    properties: {
      file_path: { type: 'string' },
      old_string: { type: 'string', minLength: 1 },
      new_string: { type: 'string' },
      replace_all: { type: 'boolean' },
    },
    required: ['file_path', 'old_string', 'new_string'],
  },
  async execute({ file_path, old_string, new_string, replace_all = false }, exec) {
    const path = resolvePath(file_path, exec)
    if (old_string === new_string) throw new ReinsError('NO_CHANGE', 'old_string and new_string are the same.')
    if (statExistingFile(path).size > MAX_FILE_MIB * 2 ** 20) {
      throw new ReinsError('TOO_LARGE', `${path} is over ${MAX_FILE_MIB} MiB, the most that edit takes.`)
    }
    const text = decodeText(await readFile(path), path)
    const matches = findMatches(text, old_string)
    if (matches.length === 0) {
      throw new ReinsError('NO_MATCH', `old_string is not in ${file_path}. Read the file, and copy the text exactly.`)
    }
    if (matches.length > 1 && !replace_all) {
      const advice = 'Add nearby lines to pick one, or set replace_all.'
      throw new ReinsError('AMBIGUOUS', `old_string is in ${file_path} ${matches.length} times. ${advice}`)
    }
    const edited = replaceMatches(text, matches, new_string)
    await replaceFile(path, edited.text)
    return `Edited ${file_path} (${count(edited.replacements, 'replacement')}).`
  },
})
