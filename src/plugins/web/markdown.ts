import Turndown from 'turndown'

const UNREAD = new Set(['IFRAME', 'NAV', 'NOSCRIPT', 'SCRIPT', 'STYLE', 'SVG', 'TEMPLATE'])

/** What turndown's nodes have that is used here. */
interface Element {
  readonly nodeName: string
  getAttribute(name: string): string | null
}

export function htmlToMarkdown(html: string, base: URL): string {
  const linkIn = (node: Element, attribute: string): string => {
    const href = node.getAttribute(attribute) ?? ''
    return URL.canParse(href, base.href) && !/^(#|data:|javascript:|$)/i.test(href) ? new URL(href, base).href : ''
  }
  return new Turndown({ headingStyle: 'atx', codeBlockStyle: 'fenced', bulletListMarker: '-' })
    .addRule('link', {
      filter: 'a',
      replacement: (text, node: Element) =>
        text.trim() && linkIn(node, 'href') ? `[${text.trim()}](${linkIn(node, 'href')})` : text,
    })
    .addRule('image', {
      filter: 'img',
      replacement: (_text, node: Element) =>
        linkIn(node, 'src') ? `![${node.getAttribute('alt') ?? ''}](${linkIn(node, 'src')})` : '',
    })
    .addRule('cell', { filter: ['td', 'th'], replacement: (text) => ` ${text.trim().replaceAll(/\s+/g, ' ')} |` })
    .addRule('row', { filter: 'tr', replacement: (cells) => `\n|${cells}\n` })
    .addRule('unread', { filter: (node: Element) => UNREAD.has(node.nodeName.toUpperCase()), replacement: () => '' })
    .turndown(html)
}
