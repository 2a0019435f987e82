import type { SessionClient } from '../../../src/protocol/client.ts'

/** New input wakes the agent, and would also run messages that were left waiting, unseen from here. */
export async function assertNothingParked(client: SessionClient): Promise<void> {
  const { isBusy, inbox } = await client.state()
  if (!isBusy && inbox.some(({ isFromPerson, target }) => isFromPerson && target === 'next-turn'))
    throw new Error('Earlier messages are waiting in the chat. Run or drop them first.')
}
