import { expect, test } from 'vitest'
import { AttentionTracker, titleWith } from '../../src/protocol/attention.ts'
import { stateOfCall } from '../../src/protocol/transcript/call-state.ts'
import { CatchUp } from '../../src/protocol/transcript/catch-up.ts'
import { isOpen, Transcript } from '../../src/protocol/transcript/reducer.ts'

type Draft = [type: string, data: object]
const at = { turn: 1, step: 1 }
const NOBODY = { holder: 'nobody', isBusy: false } as const
const failure = { code: 'SERVER', message: 'busy' }

const start = (turn = 1): Draft[] => [
  ['turn/start', { turn }],
  ['step/start', { turn, step: 1 }],
]
const end = (reason: object = { kind: 'completed' }): Draft => ['turn/end', { turn: 1, reason }]
const chunk = (text: string): Draft => ['assistant/chunk', { ...at, chunk: { type: 'text-delta', text } }]
const reply = (text: string, interrupted?: true): Draft => [
  'assistant/message',
  { ...at, interrupted, message: { content: [{ type: 'text', text }] } },
]
const retry: Draft = ['request/retry', { ...at, failure, failures: 1, waitMs: 1 }]
const called = (callId: string): Draft => ['tool/call', { ...at, callId, name: 'bash', arguments: '{}' }]
const asked = (callId: string, kind = 'tool'): Draft => ['approval/asked', { callId, kind }]
const answered = (callId: string, answer: string): Draft => ['approval/answered', { callId, answer }]
function result(toolCallId: string, code?: string): Draft {
  const content = [{ type: 'tool-result', toolCallId, content: [], isError: code !== undefined }]
  return ['tool/result', { ...at, error: code && { code }, message: { source: { kind: 'tool' }, content } }]
}

const eventsOf = (drafts: Draft[], from = 0) =>
  drafts.map(([type, data], seq) => ({ type, data, seq: from + seq, time: 0 }) as never)
function fold(drafts: Draft[], transcript = new Transcript()): Transcript {
  for (const event of eventsOf(drafts, transcript.nextSeq)) transcript.apply(event)
  return transcript
}
const statesOf = ({ items }: Transcript) => items.flatMap((item) => (item.kind === 'call' ? stateOfCall(item) : []))

test.each<[string, Draft[]]>([
  ['running', [asked('a'), answered('a', 'once')]],
  ['waiting', [asked('a')]],
  ['refused', [asked('a'), answered('a', 'no'), result('a', 'TOOL_DENIED')]],
  ['sent-back', [asked('a', 'plan'), answered('a', 'no'), result('a')]],
  ['done', [asked('a', 'plan'), answered('a', 'once'), result('a')]],
  ['failed', [result('a', 'COMMAND_FAILED')]],
  ['stopped', [result('a', 'ABORTED')]],
  ['lost', [result('a', 'TOOL_OUTCOME_UNKNOWN')]],
])('a call is %s', (state, drafts) => {
  expect(statesOf(fold([...start(), called('a'), ...drafts]))).toEqual([state])
})

test('a call is lost once its process is gone, until the log says more', () => {
  const transcript = fold([...start(), called('a'), ['approval/asked', { callId: 'a', hasStarted: true }]])
  transcript.applyState({ holder: 'elsewhere', isBusy: false, isLimited: true })
  expect(statesOf(transcript)).toEqual(['waiting'])
  transcript.applyState(NOBODY)
  expect(statesOf(transcript)).toEqual(['lost'])
  expect(statesOf(fold([result('a', 'TOOL_NOT_STARTED')], transcript))).toEqual(['stopped'])
})

test('a call that never had leave to start is stopped once its process is gone', () => {
  const transcript = fold([...start(), called('a'), asked('a'), answered('a', 'once'), called('b'), asked('b')])
  transcript.applyState(NOBODY)
  expect(statesOf(transcript)).toEqual(['lost', 'stopped'])
})

test('half a reply is discarded, and its error is resolved by the next whole one', () => {
  const transcript = fold([...start(), chunk('hal'), retry, chunk('wh')])
  expect(transcript.items.slice(1)).toMatchObject([{ cut: 'discarded' }, { isProblem: true }, { isOpen: true }])
  fold([reply('whole')], transcript)
  expect(transcript.items.slice(2)).toMatchObject([{ isProblem: false, isResolved: true }, { cut: undefined }])
})

test('no card is live when nothing runs, wherever a log stops, and recovery adds none twice', () => {
  let seed = 17
  const pick = (size: number): number => (seed = (seed * 48_271) % 2_147_483_647) % size
  for (let round = 0; round < 60; round++) {
    const drafts = [1, 2, 3].flatMap((turn): Draft[] => {
      const middle = Array.from({ length: pick(6) }, (_, index): Draft[] => {
        const id = `${turn}-${index}`
        return [
          [chunk('a'), retry],
          [chunk('a'), reply('ab')],
          [called(id), asked(id), answered(id, 'no'), result(id, 'TOOL_DENIED')],
          [called(id), called(`${id}b`), result(id)],
        ][pick(4)]!
      })
      const last = [
        [end()],
        [chunk('a'), end({ kind: 'error', error: failure })],
        [chunk('a'), reply('a', true), end({ kind: 'interrupted' })],
        [],
      ]
      return [...start(turn), ...middle.flat(), ...last[pick(4)]!]
    })
    const kinds = fold(drafts).items.map(({ kind }) => kind)
    for (let length = 0; length <= drafts.length; length++) {
      const transcript = fold(drafts.slice(0, length))
      transcript.applyState(NOBODY)
      expect(transcript.items.filter(isOpen)).toEqual([])
      expect(fold(drafts.slice(length), transcript).items.map(({ kind }) => kind)).toEqual(kinds)
    }
  }
})

test('the catch-up counts only what came since, with subagents', () => {
  const request = { requests: 1, promptTokens: 1, cacheReadTokens: 0, outputTokens: 1, cost: 0.25, unpriced: 0 }
  const ran = (command: string, outcome: string): Draft => ['tool/effects', { name: 'bash', command, outcome }]
  const seen: Draft[] = [ran('ls', 'succeeded'), ['usage/spent', { request }]]
  const catchUp = new CatchUp(seen.length)
  for (const event of eventsOf(seen)) catchUp.apply(event)
  expect(catchUp.lines()).toEqual([])
  const missed: Draft[] = [
    ran('make', 'failed'),
    ['usage/spent', { request }],
    ['usage/spent', { request, child: 'sub' }],
    end({ kind: 'error', error: failure }),
  ]
  for (const event of eventsOf([...seen, ...missed])) catchUp.apply(event)
  expect(catchUp.lines().map(({ text }) => text)).toEqual([
    expect.stringMatching(/^While you were away: 1 turn ended, 2 requests, \$0\.50*\.$/),
    'No files changed.',
    'Ran 1 command, 1 failed:',
    '✗ make',
    'Turn 1 failed: busy.',
  ])
})

test('the catch-up names a review, and claims nothing of a call that has not finished', () => {
  const review = { target: 'the changes', fileCount: 1, findings: [], skipped: [], dropped: 0, summary: '' }
  const catchUp = new CatchUp(0)
  const drafts: Draft[] = [
    ['review/finished', { review }],
    ...start(),
    called('a'),
    result('a'),
    called('b'),
    called('c'),
    asked('c'),
  ]
  for (const event of eventsOf(drafts)) catchUp.apply(event)
  expect(catchUp.lines().map(({ text }) => text)).toEqual([
    'While you were away: no turn ended.',
    'It is not known whether files changed.',
    '1 call had not finished:',
    expect.stringMatching(/^bash/),
    'Review of the changes: no findings in 1 changed file.',
  ])
})

test("the catch-up doesn't say that no files changed while a subagent works on", () => {
  const catchUp = new CatchUp(0)
  for (const event of eventsOf([['subagent/list', { children: [{ id: 'a', status: 'running' }] }], end()]))
    catchUp.apply(event)
  expect(catchUp.lines()[1]?.text).toBe('It is not known whether files changed.')
})

test('each ask and each end is announced once, and a cancel is not', () => {
  const tracker = new AttentionTracker()
  const running = { status: 'running', isBusy: true }
  const asks = [{ id: '1', kind: 'approval', tool: 'bash', preview: { kind: 'command', command: 'ls' } }]
  const see = (state: object) => {
    const news = tracker.update({ status: 'idle', isBusy: false, asks: [], isUnfinished: false, ...state })
    return [titleWith(tracker.current, 't'), news?.text]
  }
  expect(see({ outcome: { kind: 'completed' } })).toEqual(['t', undefined])
  expect(see(running)).toEqual(['Working · t', undefined])
  expect(see({ ...running, asks })).toEqual(['Needs you · t', 'Allow bash? ls'])
  expect(see({ ...running, asks })).toEqual(['Needs you · t', undefined])
  expect(see({ outcome: { kind: 'completed' } })).toEqual(['Done · t', 'The turn is done'])
  expect(see({})).toEqual(['Done · t', undefined])
  see(running)
  expect(see({ outcome: { kind: 'cancelled' } })).toEqual(['t', undefined])
  see(running)
  expect(see({ isUnfinished: true })).toEqual(['Failed · t', 'The process died'])
})
