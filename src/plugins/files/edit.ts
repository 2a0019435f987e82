import { ReinsError } from '../../kernel/errors.ts'
import { count } from '../../kernel/text.ts'
import { accessToFile, resolvePath } from '../../tools/paths.ts'
import { defineTool } from '../../tools/tool.ts'
import { commitChange, loadOriginal } from './change.ts'
import { decodeAll } from '../../kernel/encoding.ts'
import { describeMatches, describeMiss } from './hints.ts'
import { findMatches } from './matches.ts'
import { spliceBytes } from './splice.ts'

export const edit = defineTool({
  name: 'edit',
  description:
    'Replace text in a file that you have read. old_string must match exactly, without the line numbers that read adds, and only once unless replace_all is set.',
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
  access: accessToFile('write'),
  async execute({ file_path, old_string, new_string, replace_all = false }, exec) {
    if (old_string === new_string) throw new ReinsError('NO_CHANGE', 'old_string and new_string are the same.')
    const path = resolvePath(file_path, exec)
    const original = await loadOriginal(path, exec)
    const text = decodeAll(original.codec, original.bytes)
    const matches = findMatches(text, old_string)
    if (matches.length > 1 && !replace_all) {
      const advice = `Add nearby lines to pick one, or set replace_all. It starts on:\n${describeMatches(text, matches)}`
      throw new ReinsError('AMBIGUOUS', `old_string is in ${file_path} ${matches.length} times. ${advice}`)
    }
    const { bytes, replacements } = spliceBytes(original, old_string, new_string)
    if (replacements === 0)
      throw new ReinsError('NO_MATCH', `old_string is not in ${file_path}. ${describeMiss(text, old_string)}`)
    await commitChange(path, original, bytes, exec)
    return `Edited ${file_path} (${count(replacements, 'replacement')}).`
  },
})
