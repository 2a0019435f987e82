// A tool. Try it with: reins run --plugin examples/plugins/word-count.js "how long is the README?"
import { readFile } from 'node:fs/promises'
import { resolve } from 'node:path'

export default (ctx) =>
  ctx.tools.register({
    name: 'word_count',
    description: 'Count the words in a file.',
    parameters: { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] },
    isReadOnly: () => true,
    // So that permission rules on reading apply to this tool too.
    access: ({ path }) => [{ kind: 'read', path }],
    async execute({ path }, { agent }) {
      const text = await readFile(resolve(agent.session.cwd, path), 'utf8')
      return `${text.match(/\S+/g)?.length ?? 0} words`
    },
  })
