import { setTimeout as delay } from 'node:timers/promises'
import pg from 'pg'

/** `payload` is undefined when notifications may have been missed, so the handler must look for itself. */
export type NotificationHandler = (payload: string | undefined) => void

const RECONNECT_MS = 250

/** One connection that hears `NOTIFY` for the whole process, and comes back after a restart of the server. */
export class Listener {
  private readonly config: pg.ClientConfig
  private readonly handlers = new Map<string, Set<NotificationHandler>>()
  private client: pg.Client | undefined
  private isConnected = false
  private isClosed = false

  constructor(config: pg.ClientConfig) {
    this.config = config
  }

  add(channel: string, handler: NotificationHandler): () => void {
    const isNew = !this.handlers.has(channel)
    const handlers = this.handlers.get(channel) ?? new Set()
    this.handlers.set(channel, handlers.add(handler))
    // If this fails the connection is gone, and the next one subscribes again.
    if (isNew && this.client && this.isConnected) this.subscribe(this.client, [channel]).catch(() => {})
    if (!this.client) void this.run()
    return () => void handlers.delete(handler)
  }

  close(): void {
    this.isClosed = true
    void this.client?.end()
  }

  private async run(): Promise<void> {
    while (!this.isClosed) {
      const client = (this.client = new pg.Client(this.config))
      const lost = new Promise((resolve) => client.on('error', resolve).on('end', () => resolve(undefined)))
      client.on('notification', ({ channel, payload }) => this.tell(channel, payload ?? ''))
      try {
        await client.connect()
        this.isConnected = true
        await this.subscribe(client, [...this.handlers.keys()])
        await lost
      } catch {
        // Queries report an outage. This connection only tries again.
      }
      this.isConnected = false
      void client.end()
      await delay(RECONNECT_MS, undefined, { ref: false })
    }
  }

  private async subscribe(client: pg.Client, channels: readonly string[]): Promise<void> {
    await client.query(channels.map((channel) => `LISTEN ${pg.escapeIdentifier(channel)}`).join(';'))
    for (const channel of channels) this.tell(channel, undefined)
  }

  private tell(channel: string, payload: string | undefined): void {
    for (const handler of this.handlers.get(channel) ?? []) handler(payload)
  }
}
