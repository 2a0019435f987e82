import { type Hit, searchSession } from '../../../host/store/search.ts'
import { ReinsError } from '../../../util/errors.ts'
import { printable } from '../../../util/printable.ts'
import { formatTime } from '../../../util/text.ts'
import { EXIT } from '../output/exit.ts'
import { print, printJson, say } from '../output/print.ts'
import { paint } from '../output/terminal.ts'
import { endWithReader, type Flags, scopeOf, store } from './place.ts'

function marked({ excerpt, match: [start, end] = [0, 0] }: Hit): string {
  const found = paint('cyan', printable(excerpt.slice(start, end)), process.stdout)
  return printable(excerpt.slice(0, start)) + found + printable(excerpt.slice(end))
}

export async function search(words: string[], flags: Flags): Promise<number> {
  const wanted = words.join(' ')
  if (wanted.trim() === '') throw new ReinsError('USAGE', 'there is no text to search for')
  endWithReader()
  let lastShown: string | undefined
  for (const { id, title, updatedAt, parent } of (await store.list({ cwd: scopeOf(flags) })).filter(
    ({ bytes }) => bytes !== 0,
  )) {
    for await (const hit of searchSession(store, id, wanted)) {
      if (flags.json) printJson({ id, title, ...hit })
      else {
        if (id !== lastShown)
          print(
            paint(
              'bold',
              printable(`${id}  ${formatTime(updatedAt)}  ${parent ? `[fork of ${parent.id}] ` : ''}${title}`),
              process.stdout,
            ),
          )
        print(printable(`  turn ${hit.turn}, ${hit.from}: `) + marked(hit))
      }
      lastShown = id
    }
  }
  if (!lastShown && !flags.json) say('No session has that text.')
  return EXIT.done
}
