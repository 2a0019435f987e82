import { setTimeout as delay } from 'node:timers/promises'
import { ApplicationFailure, Context } from '@temporalio/activity'
import { failedAttempt, hideCredentials } from 'reins/batch'
import { codeOf, messageOf } from '../database/errors.ts'
import { Claim } from '../orders/claim.ts'
import type { Failure } from '../orders/specs.ts'
import type { DriveEnd, DriveInput, SessionActivities } from '../orders/session-contract.ts'
import { Drive, type WorkerContext } from './drive.ts'

/** Heartbeats in one timeout, so that a few may be late. */
export const BEATS_PER_TIMEOUT = 5
/** The attempts that a failure gets if the network or the machine may be its cause. */
const ATTEMPTS_IF_PASSING = 3
const RETRY_DELAY_MS = 1000

/** A failure that reins has a name for, such as a missing key or a ref that does not exist, would only come again. */
function deservesRetry(error: unknown, attempt: number): boolean {
  const code = codeOf(error)
  if (code === 'DATABASE') return true
  const mayPass = code === undefined || code === 'FETCH_FAILED' || /^E[A-Z]+$/.test(code)
  return mayPass && attempt < ATTEMPTS_IF_PASSING
}

/** An attempt at a task gets the failure as its result. Any other session may be tried again with a new order. */
async function giveUp(claim: Claim, failure: Failure): Promise<void> {
  if (claim.spec.attempt && !claim.isJudged)
    await claim.saveOutcome(failedAttempt(Object.assign(new Error(failure.message), failure)), Buffer.alloc(0))
  await claim.fail(failure)
}

async function driveSession(worker: WorkerContext, input: DriveInput, context: Context): Promise<DriveEnd> {
  const { attempt } = context.info
  const claimant = { ...input, attempt }
  const claim = await Claim.take(worker.db, claimant)
  if (!claim) return 'done'
  const drive = new Drive(worker, claim, claimant, context.cancellationSignal)
  let isDone = true
  try {
    isDone = await drive.run()
  } catch (error) {
    if (drive.isBroken || codeOf(error) === 'LEASE_LOST' || deservesRetry(error, attempt)) throw error
    const failure = { code: codeOf(error) ?? 'INTERNAL', message: hideCredentials(messageOf(error)) }
    worker.log(`${input.sessionId}: failed: ${failure.message}`)
    await giveUp(claim, failure)
  }
  // A client that still sees a state doesn't poke, so the last look for orders comes after the state is gone.
  await claim.publishState(undefined)
  return isDone && (await claim.openOrders()).length === 0 ? 'done' : 'again'
}

export function sessionActivities(worker: WorkerContext): SessionActivities {
  return {
    heartbeatTimeout: async () => worker.heartbeatMs,

    async driveSession(input) {
      const context = Context.current()
      const timeoutMs = context.info.heartbeatTimeoutMs ?? worker.heartbeatMs
      const heartbeats = setInterval(() => context.heartbeat(), timeoutMs / BEATS_PER_TIMEOUT)
      try {
        return await driveSession(worker, input, context)
      } catch (error) {
        const code = codeOf(error) ?? 'INTERNAL'
        worker.log(`${input.sessionId}: let go: ${hideCredentials(messageOf(error))}`)
        await delay(RETRY_DELAY_MS)
        // Temporal ignores an attempt that was replaced. If it doesn't, its clock went back, and a later drive will win.
        if (code === 'LEASE_LOST') return 'again'
        // Only the code goes into the history, since a message can quote anything.
        throw ApplicationFailure.retryable(`${code}; the log of worker ${worker.name} has more`, code)
      } finally {
        clearInterval(heartbeats)
      }
    },

    async failSession({ failure, ...input }) {
      try {
        const claim = await Claim.take(worker.db, { ...input, attempt: 0 })
        if (claim) await giveUp(claim, failure)
      } catch (error) {
        if (codeOf(error) !== 'LEASE_LOST') throw error
      }
    },
  }
}
