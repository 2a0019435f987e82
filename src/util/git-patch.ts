// Reads a patch in git's format.

/** One file of a patch. */
export interface PatchedFile {
  readonly path: string
  /** The path that it had before, if it was renamed. */
  readonly oldPath?: string
  /** What the hunks can't show, such as that the file is new or binary. */
  readonly notes: readonly string[]
  /** Hunks, with no header. */
  readonly diff: string
}

const ESCAPES: Record<string, string> = { a: '\u0007', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

/** Git puts a name in quotes, with C's escapes, if it holds a control character, a quote or a backslash. */
function unquote(name: string): string {
  if (!name.startsWith('"')) return name
  return name
    .slice(1, -1)
    .replaceAll(/\\([0-7]{3}|.)/g, (_match, code: string) =>
      code.length === 3 ? String.fromCodePoint(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
    )
}

function noteOf(line: string): string[] {
  if (line.startsWith('Binary ')) return ['binary']
  return /^(new file|deleted file|new mode \d+)/.exec(line)?.slice(1) ?? []
}

export function filesOfPatch(patch: string): PatchedFile[] {
  // A multiline pattern would also match after a carriage return, which a file's own text may hold.
  return `\n${patch}`
    .split('\ndiff --git ')
    .slice(1)
    .map((part) => {
      const start = part.indexOf('\n@@ ')
      const [heading = '', ...details] = part.slice(0, start < 0 ? undefined : start).split('\n')
      const nameAfter = (label: string): string | undefined => {
        const line = details.find((detail) => detail.startsWith(label))
        return line && unquote(line.slice(label.length))
      }
      // Unless the file was renamed, the heading is `a/NAME b/NAME`, and the name may hold spaces.
      const path = nameAfter('rename to ') ?? unquote(heading.slice((heading.length + 1) / 2)).slice('b/'.length)
      const diff = start < 0 ? '' : part.slice(start + 1)
      return { path, oldPath: nameAfter('rename from '), notes: details.flatMap(noteOf), diff }
    })
}
