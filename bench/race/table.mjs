// Markdown table of medians. Run directly to merge result files:
//   node table.mjs a.json b.json
import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

const valuesOf = (samples, peer, label) =>
  samples.filter((s) => s.peer === peer && s.label === label).map((s) => s.value)

/** NaN if there is no sample. */
export const medianOf = (samples, peer, label) => median(valuesOf(samples, peer, label))

function cell(values, counts) {
  if (values.length === 0) return '–'
  const count = counts && values.length < 3 ? ` (n=${values.length})` : ''
  if (typeof values[0] !== 'number') {
    return (
      [...new Set(values)].map((value) => (value === true ? 'yes' : value === false ? 'no' : value)).join('/') + count
    )
  }
  const middle = median(values)
  return (middle >= 100 ? Math.round(middle).toLocaleString('en-US') : Number(middle.toPrecision(3))) + count
}

export function table({ samples, failures }) {
  const peers = [...new Set(samples.map((sample) => sample.peer))]
  const labels = [...new Set(samples.map((sample) => sample.label))].sort((a, b) => a[0].localeCompare(b[0]))
  const rows = labels.map((label) => [
    label,
    ...peers.map((peer) => cell(valuesOf(samples, peer, label), label[0] !== 'G')),
  ])
  return [
    ...[['median', ...peers], ['---', ...peers.map(() => '---:')], ...rows].map((row) => `| ${row.join(' | ')} |`),
    ...failures.map((failure) => `\nFAILED ${failure.peer} ${failure.workload}: ${failure.error}`),
  ].join('\n')
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const results = process.argv.slice(2).map((path) => JSON.parse(readFileSync(path, 'utf8')))
  console.log(table({ samples: results.flatMap((r) => r.samples), failures: results.flatMap((r) => r.failures) }))
}
