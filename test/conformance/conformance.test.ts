import { readFileSync } from 'node:fs'
import * as reins from 'reins'
import { describe, expect, test } from 'vitest'
import { play } from './play.mjs'

describe.each(['named', 'generated'])('the %s traces recorded from dsh', (file) => {
  const lines = readFileSync(new URL(`../fixtures/conformance/${file}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n')

  test.each(lines.map((line) => JSON.parse(line)))('$name', async ({ expected, ...scenario }) => {
    expect(await play(reins, scenario)).toEqual(expected)
  })
})
