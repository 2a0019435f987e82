// The library's text fields turn tabs into spaces and drop control characters. Each of those is therefore held as a
// visible stand-in, such as ␉ for a tab, and turned back on the way out.

const range = (first: number, last: number): number[] => Array.from({ length: last - first + 1 }, (_, n) => first + n)
const char = String.fromCodePoint

/** A variation selector takes no room, and the cursor treats it as part of the character before it. */
const selector = (index: number): string => char(0xe_01_00 + index)
const PICTURES = [
  ...range(0, 0x20).map((code) => [char(code), char(0x24_00 + code)] as const),
  ['\u007F', '␡'] as const,
]
const WITHOUT_PICTURE = [...range(0x80, 0x9f), ...range(0x20_2a, 0x20_2e), ...range(0x20_66, 0x20_69)]
const STAND_INS = new Map<string, string>([
  ...PICTURES,
  // A picture that the person pasted must not come out as the control character.
  ...PICTURES.map(([, picture]) => [picture, picture + selector(0)] as const),
  ...WITHOUT_PICTURE.map((code, index) => [char(code), `\uFFFD${selector(index)}`] as const),
])
const ORIGINALS = new Map(Array.from(STAND_INS, ([original, standIn]) => [standIn, original]))

const [PASTE_START, PASTE_END] = ['\u001B[200~', '\u001B[201~']

export const standInFor = (character: string): string => STAND_INS.get(character) ?? character

/** Text that a field keeps as it is, and that can't steer the terminal. Newlines stay. */
export const toStandIns = (text: string): string => text.replaceAll(/[^\n -~]/g, standInFor)

export const fromStandIns = (text: string): string =>
  text.replaceAll(/[\u2400-\u2421]\u{E0100}?|\uFFFD[\u{E0100}-\u{E01EF}]/gu, (found) => ORIGINALS.get(found) ?? found)

export const asPaste = (text: string): string => PASTE_START + text + PASTE_END

/** The text of a bracketed paste, or undefined for a key. */
export function pastedIn(data: string): string | undefined {
  if (!data.startsWith(PASTE_START) || !data.endsWith(PASTE_END)) return undefined
  return (
    data
      .slice(PASTE_START.length, -PASTE_END.length)
      // With extended keys on, tmux may send a control character as the key Ctrl and a letter.
      // oxlint-disable-next-line no-control-regex
      .replaceAll(/\u001B\[(9[7-9]|1[01]\d|12[0-2]);5u/g, (_, letter: string) => char(Number(letter) - 96))
      // Terminals send the end of a line as the Enter key would.
      .replaceAll(/\r\n?/g, '\n')
  )
}
