import { ReinsError } from '../../kernel/errors.ts'
import { count } from '../../kernel/text.ts'
import { resolvePath } from '../../tools/paths.ts'
import { defineTool } from '../../tools/tool.ts'
import { replaceFile, statFile } from './access.ts'

export const write = defineTool({
  name: 'write',
  description: 'Create a file, with any missing folders, or replace all of its content. To change a part, use edit.',
  parameters: {
    type: 'object',
    properties: { file_path: { type: 'string' }, content: { type: 'string' } },
    required: ['file_path', 'content'],
  },
  async execute({ file_path, content }, exec) {
    if (file_path.endsWith('/')) throw new ReinsError('NOT_A_FILE', `${file_path} names a folder.`)
    const path = resolvePath(file_path, exec)
    const verb = statFile(path) ? 'Replaced' : 'Created'
    await replaceFile(path, content)
    return `${verb} ${file_path} (${count(Buffer.byteLength(content), 'byte')}).`
  },
})
