import hljs from 'highlight.js/lib/common'
import { blue, cyan, dim, green, magenta, plain, red, type Style } from './style.ts'

const STYLES: [RegExp, Style][] = [
  [/comment|quote|meta/, dim],
  [/keyword|literal|selector|name|section/, magenta],
  [/string|regexp|addition/, green],
  [/number|symbol|type|built_in|attr/, cyan],
  [/title/, blue],
  [/deletion/, red],
]
const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#x27;': "'" }
/** Past this, highlighting is slow enough to be felt. */
const MAX_LENGTH = 30_000

export function highlight(code: string, language = ''): string[] {
  const [name = ''] = language.split(/\s/)
  if (!hljs.getLanguage(name) || code.length > MAX_LENGTH) return code.split('\n')
  const open: Style[] = []
  // highlight.js writes only nested spans and escaped text.
  const painted = hljs
    .highlight(code, { language: name })
    .value.replaceAll(/<span class="([^"]*)">|<\/span>|[^<\n]+/g, (piece, kind?: string) => {
      if (kind !== undefined) open.push(STYLES.find(([pattern]) => pattern.test(kind))?.[1] ?? plain)
      else if (piece === '</span>') open.pop()
      else return (open.at(-1) ?? plain)(piece.replaceAll(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity))
      return ''
    })
  return painted.split('\n')
}
