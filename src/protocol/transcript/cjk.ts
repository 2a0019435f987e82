// Markdown's rules expect spaces between words. This finds where Chinese, Japanese and Korean text has none.

const CJK = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\u3000-\u303F\uFF00-\uFFEF]`
const PUNCTUATION = String.raw`(?![*_~])[\p{P}\p{S}]`
const LETTER = String.raw`[\p{L}\p{N}]`
const MARKS = '[*~]{1,3}'

const BEFORE_MARKS = `(?=${CJK})${PUNCTUATION}(?=${MARKS}${LETTER})|${PUNCTUATION}(?=${MARKS}(?=${CJK})${LETTER})`
const AFTER_MARKS = `(?=${CJK})${PUNCTUATION}(?<=${LETTER}${MARKS}.)|${PUNCTUATION}(?<=(?=${CJK})${LETTER}${MARKS}.)`

/** Punctuation that has emphasis marks between it and a letter, where either of the two is CJK. */
export const BLOCKING_PUNCTUATION = new RegExp(`${BEFORE_MARKS}|${AFTER_MARKS}`, 'gu')
export const HAS_CJK = new RegExp(CJK, 'u')
export const OPENS_ON_CJK = new RegExp(`^${MARKS}${CJK}`, 'u')

/** A path may hold CJK words, so they alone don't end a URL. */
const URL_END = new RegExp(
  [
    String.raw`(?!・)(?=${CJK})[\p{P}～]|[“”‘’…—]`,
    // ASCII punctuation that leads from Latin text into CJK, and a bracket that the URL didn't open.
    String.raw`(?<=[a-z\d/])[,;!](?=${CJK})|\)(?=[,.;!]?${CJK})(?<!\(.*)`,
    // A particle that is joined to a Latin word, and any word that follows a document's extension.
    String.raw`(?<=[a-z\d])[\p{sc=Hiragana}\p{sc=Hangul}]|(?=${CJK})(?<=\.(?:html?|php|pdf|md|txt|json))`,
  ].join('|'),
  'iu',
)
const LATIN_HOST = new RegExp(String.raw`^(?:\w+://|www\.)[\w.:-]*[a-z\d](?=${CJK})`, 'iu')

/** Where a bare URL really ends, or -1 if all of it belongs to it. */
export function endOfUrl(url: string): number {
  return LATIN_HOST.exec(url)?.[0].length ?? url.search(URL_END)
}

/** Neither has a width. A parser takes the first for a letter, and the second for a space. */
const [JOINER, BREAK] = ['\u2060', '\uFEFF']
const HINTS = /[\u2060\uFEFF]/g
/** These have no width either. Two that the text lacks stand in for its own joiners and breaks. */
const STAND_INS = Array.from('\u2061\u2062\u2063\u2064\u206A\u206B')
const [CLOSING, OPENING] = [new RegExp(BEFORE_MARKS, 'gu'), new RegExp(AFTER_MARKS, 'gu')]
const URL_START = /(?=https?:\/\/|(?<!\/)www\.)(?<!\]\(|<)/

function endUrl(piece: string): string {
  const end = endOfUrl(/^(?:https?:\/\/|www\.)[^\s<]*/.exec(piece)?.[0] ?? '')
  return end < 0 ? piece : piece.slice(0, end) + BREAK + piece.slice(end)
}

/** For a renderer whose parser can't be extended. The text gets invisible hints, which its lines lose again. */
export function renderWithCjkHints(text: string, render: (text: string) => readonly string[]): readonly string[] {
  if (!HAS_CJK.test(text)) return render(text)
  const [ownJoiner, ownBreak] = STAND_INS.filter((character) => !text.includes(character))
  if (!ownJoiner || !ownBreak) return render(text)
  const hinted = text
    .replaceAll(JOINER, ownJoiner)
    .replaceAll(BREAK, ownBreak)
    .split(URL_START)
    .map(endUrl)
    .join('')
    .replaceAll(CLOSING, `$&${JOINER}`)
    .replaceAll(OPENING, `${JOINER}$&`)
  return render(hinted).map((line) =>
    line.replaceAll(HINTS, '').replaceAll(ownJoiner, JOINER).replaceAll(ownBreak, BREAK),
  )
}
