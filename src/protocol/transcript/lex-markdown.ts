// GitHub's Markdown, with emphasis and links that work in Chinese, Japanese and Korean too.
import { Lexer, type Token, Tokenizer, type Tokens } from 'marked'
import { BLOCKING_PUNCTUATION, endOfUrl, HAS_CJK, OPENS_ON_CJK } from './cjk.ts'

/** Marks may open emphasis before punctuation only at the start of a word. In CJK text, a word can start anywhere. */
const before = (src: string, previous = ''): string =>
  HAS_CJK.test(previous) || OPENS_ON_CJK.test(src) ? '' : previous

class CjkTokenizer extends Tokenizer {
  private last = { given: '', masked: '' }

  override emStrong(src: string, masked: string, previous?: string): Tokens.Em | Tokens.Strong | undefined {
    if (!src.startsWith('*')) return super.emStrong(src, masked, previous)
    return super.emStrong(src, this.mask(masked), before(src, previous))
  }

  override del(src: string, masked: string, previous?: string): Tokens.Del | undefined {
    if (!src.startsWith('~~')) return super.del(src, masked, previous)
    return super.del(src, this.mask(masked), before(src, previous))
  }

  override url(src: string): Tokens.Link | undefined {
    const link = super.url(src)
    if (!link) return undefined
    const end = endOfUrl(link.raw)
    return end < 0 ? link : super.url(src.slice(0, end))
  }

  /** The closing marks are looked for in a masked copy of the text. Punctuation that would hide them becomes a letter. */
  private mask(given: string): string {
    if (given !== this.last.given)
      this.last = { given, masked: given.replaceAll(BLOCKING_PUNCTUATION, (found) => (found.length > 1 ? '𝐚' : 'a')) }
    return this.last.masked
  }
}

/** The blocks of a text in GitHub's Markdown, where a line break stays one. */
export function lexMarkdown(text: string): Token[] {
  return new Lexer({ gfm: true, breaks: true, tokenizer: new CjkTokenizer() }).lex(text)
}
