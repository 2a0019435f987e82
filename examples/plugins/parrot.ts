// A provider. Try it with: reins run --plugin examples/plugins/parrot.ts -m parrot/loud "hello"
import type { Context } from 'reins'

export default function parrot(ctx: Context): void {
  ctx.llm.registerAdapter(['parrot'], {
    describe: () => ({ contextWindow: 100_000 }),
    async *stream({ model, messages }) {
      const prompt = messages.findLast(({ source }) => source.kind === 'user')
      const text = prompt?.content.map((block) => (block.type === 'text' ? block.text : '')).join('') ?? ''
      yield { type: 'text-delta', index: 0, text: model === 'loud' ? text.toUpperCase() : text }
      yield { type: 'finish', reason: { kind: 'stop' } }
    },
  })
}
