import { idOf } from '../../store/layout.ts'
import { escapeMarkdown, toMarkdown } from '../../transcript/markdown.ts'
import { EXIT, fail } from '../exit.ts'
import { printVerbatim } from '../output.ts'
import { endWithReader, type Flags, layout } from './place.ts'
import { asJson, onEntry, origin, present, type View } from './present.ts'

async function exportPage(path: string): Promise<number> {
  endWithReader()
  const { html, damage } = await (await import('../../archive/trajectory/page.ts')).trajectoryPage(path)
  process.stdout.write(html)
  if (damage === undefined) return EXIT.done
  return fail({ code: 'SESSION_DAMAGED', message: `the page lacks a damaged part of the log: ${damage}` })
}

export function exportSession(prefix: string, { json, html }: Flags & { html?: boolean }): Promise<number> {
  const path = layout.resolve(prefix)
  if (html) return exportPage(path)
  const asMarkdown: View = {
    begin: (header) => printVerbatim(`# Session ${idOf(path)}\n\nWorked ${escapeMarkdown(origin(header))}.\n\n`),
    event: (event) => onEntry(event, (entry) => printVerbatim(toMarkdown(entry))),
  }
  return present(path, json ? asJson : asMarkdown)
}
