import { once } from 'node:events'
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net'
import { SerialQueue } from '../../../util/serial.ts'
import type { NetworkClient } from './client.ts'
import type { HostGate } from './gate.ts'
import type { Namespace } from './namespace.ts'
import { connectTo, LOOPBACKS } from './outbound.ts'
import { endWithFailure, type Failure, reportFailure, splice } from './proxy.ts'
import { type LocalSocket, SocketTable } from './socket-table.ts'

/** A port that a job listens on, and where the person opens it. */
export interface ForwardedPort {
  readonly port: number
  readonly url: string
}

/** The session's running commands. */
export interface Clients {
  /** The command whose process holds this socket of the namespace. */
  ownerOf(socket: LocalSocket): Promise<NetworkClient | undefined>
  latest(): NetworkClient | undefined
  count(): number
}

interface Forward extends ForwardedPort {
  readonly client: NetworkClient
  readonly outerPort: number
  readonly servers: readonly Server[]
}

const MAX_SERVICES = 256
const MAX_FORWARDS = 64
/** How long a refused client has to show that it speaks HTTP. */
const FIRST_BYTES_MS = 200

const fulfilled = async <T>(attempts: Promise<T>[]): Promise<T[]> =>
  (await Promise.allSettled(attempts)).flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []))

async function listenOutside(host: string, port: number, onConnection: (socket: Socket) => void): Promise<Server> {
  const server = createServer(onConnection).listen({ host, port }).unref()
  await once(server, 'listening')
  return server.on('error', () => {})
}

/** An HTTP client gets a 403 that says why, where it might retry a reset. Any other gets the reset. */
function turnAway(socket: Socket, failure: Failure): void {
  const reset = (): void => void (socket.destroyed || socket.resetAndDestroy())
  const timer = setTimeout(reset, FIRST_BYTES_MS)
  socket.once('data', (bytes: Buffer) => {
    clearTimeout(timer)
    if (/^[A-Z]+ \//.test(bytes.toString('latin1', 0, 16))) endWithFailure(socket, failure)
    else reset()
  })
}

/**
 * Connects the session's localhost with the person's. A port that a job listens on is forwarded out. A port that the
 * person listens on gets a stand-in within the namespace, which passes a connection on once it is allowed.
 */
export class LocalhostBridge {
  private readonly namespace: Namespace
  private readonly gate: HostGate
  private readonly clients: Clients
  private readonly outside = new SocketTable('/proc/self')
  private readonly standIns: Namespace['standIns']
  private readonly forwards = new Map<number, Forward>()
  private readonly jobs = new Map<NetworkClient, (ports: readonly ForwardedPort[]) => void>()
  /** By inode, so that the processes are searched only once for a socket. */
  private owners = new Map<string, NetworkClient | undefined>()
  private readonly queue = new SerialQueue()
  private nextRefresh: Promise<void> | undefined
  private isClosed = false

  constructor(namespace: Namespace, gate: HostGate, clients: Clients) {
    this.namespace = namespace
    this.gate = gate
    this.clients = clients
    this.standIns = namespace.standIns
    for (const [port, servers] of this.standIns) for (const server of servers) this.serveStandIn(server, port)
  }

  forwardPortsOf(job: NetworkClient, listener: (ports: readonly ForwardedPort[]) => void): void {
    if (job.signal.aborted) return
    this.jobs.set(job, listener)
    job.signal.addEventListener('abort', () => {
      this.jobs.delete(job)
      for (const forward of this.forwards.values()) if (forward.client === job) this.stopForwarding(forward)
    })
  }

  /** Catches up with who listens where. Callers that come before it has begun share one pass. */
  refresh(): Promise<void> {
    return (this.nextRefresh ??= this.queue.run(async () => {
      this.nextRefresh = undefined
      // If a table can't be read now, as when descriptors run out, the next pass catches up.
      if (!this.isClosed) await this.update().catch(() => {})
    }))
  }

  /** For a client that sends even localhost to the proxy. It gets what a direct connection would. */
  async connect(client: NetworkClient, port: number): Promise<Socket> {
    return this.standIns.has(port) ? this.connectOutside(client, port) : client.own(await this.connectInside(port))
  }

  close(): Promise<void> {
    this.isClosed = true
    return this.queue.run(async () => {
      for (const forward of this.forwards.values()) this.stopForwarding(forward)
      await this.outside.close()
    })
  }

  private async update(): Promise<void> {
    const ours = new Set([...this.forwards.values()].map(({ outerPort }) => outerPort))
    const services = new Set((await this.outside.listeners()).map(({ port }) => port).filter((port) => !ours.has(port)))
    const missing = [...services].filter((port) => !this.standIns.has(port))
    const inside = missing.length > 0 || this.jobs.size > 0 ? await this.namespace.sockets.listeners() : []
    const isOurs = ({ port }: LocalSocket): boolean =>
      this.standIns.has(port) || port === (this.namespace.server.address() as AddressInfo | null)?.port
    const ofCommands = inside.filter((socket) => !isOurs(socket))

    for (const [port, servers] of this.standIns) {
      if (services.has(port)) continue
      for (const server of servers) server.close()
      this.standIns.delete(port)
    }
    const free = missing.filter((port) => !inside.some((socket) => socket.port === port)).toSorted((a, b) => a - b)
    await Promise.all(free.slice(0, MAX_SERVICES - this.standIns.size).map((port) => this.addStandIn(port)))
    if (this.jobs.size > 0) await this.updateForwards(ofCommands, services)
  }

  private async addStandIn(port: number): Promise<void> {
    const listen = async (host: string): Promise<Server> =>
      this.serveStandIn(await this.namespace.listen(host, port), port)
    // The machine may have no IPv6. A port that can't be had at all is not tried again while the service lasts.
    this.standIns.set(port, await fulfilled(LOOPBACKS.map(listen)))
  }

  private serveStandIn(server: Server, port: number): Server {
    return server.on('connection', (socket) => void this.passOut(socket, port))
  }

  private async passOut(socket: Socket, port: number): Promise<void> {
    socket.on('error', () => socket.destroy()).allowHalfOpen = true
    const latest = this.clients.latest()
    const client = (await this.callerOf(socket).catch(() => undefined)) ?? latest
    if (!client) return void socket.destroy()
    client.own(socket)
    try {
      splice(socket, await this.connectOutside(client, port))
    } catch (error) {
      turnAway(socket, reportFailure(client, { host: 'localhost', port }, error))
    }
  }

  private async callerOf({ remotePort }: Socket): Promise<NetworkClient | undefined> {
    if (this.clients.count() < 2) return undefined
    const socket = await this.namespace.sockets.connectedFrom(remotePort)
    return socket && this.clients.ownerOf(socket)
  }

  private async connectOutside(client: NetworkClient, port: number): Promise<Socket> {
    const target = { host: 'localhost', port }
    await this.gate.admit(client, target)
    const socket = await connectTo(client, LOOPBACKS, port)
    client.logReached(target, socket.remoteAddress ?? '')
    return socket
  }

  private connectInside(port: number): Promise<Socket> {
    const connect = async (host: string): Promise<Socket> => {
      // The namespace may be another session's by now.
      if (this.isClosed) throw new Error('the session has ended')
      return this.namespace.connect(host, port)
    }
    return connect('127.0.0.1').catch(() => connect('::1'))
  }

  private async updateForwards(listeners: readonly LocalSocket[], taken: ReadonlySet<number>): Promise<void> {
    const known = this.owners
    this.owners = new Map()
    const wanted = new Map<number, NetworkClient>()
    for (const socket of listeners) {
      const owner = known.has(socket.inode) ? known.get(socket.inode) : await this.clients.ownerOf(socket)
      this.owners.set(socket.inode, owner)
      if (owner && this.jobs.has(owner)) wanted.set(socket.port, owner)
    }
    const changed = new Set<NetworkClient>()
    for (const forward of this.forwards.values()) {
      if (wanted.get(forward.port) === forward.client) continue
      this.stopForwarding(forward)
      changed.add(forward.client)
    }
    for (const [port, client] of wanted) {
      if (this.forwards.has(port) || this.forwards.size >= MAX_FORWARDS) continue
      await this.forward(client, port, taken.has(port))
      changed.add(client)
    }
    for (const job of changed) {
      const own = [...this.forwards.values()].filter(({ client }) => client === job)
      this.jobs.get(job)?.(own.map(({ port, url }) => ({ port, url })))
    }
  }

  /** The port keeps its number, unless that is taken or closed to this user. */
  private async forward(client: NetworkClient, port: number, isTaken: boolean): Promise<void> {
    const passIn = (socket: Socket): void => {
      client.own(socket).allowHalfOpen = true
      this.connectInside(port).then(
        (inner) => splice(socket, client.own(inner)),
        () => socket.destroy(),
      )
    }
    const first = await listenOutside('127.0.0.1', isTaken ? 0 : port, passIn).catch(() =>
      listenOutside('127.0.0.1', 0, passIn),
    )
    const outerPort = (first.address() as AddressInfo).port
    const servers = [first, ...(await fulfilled([listenOutside('::1', outerPort, passIn)]))]
    const forward = { client, port, outerPort, servers, url: `http://localhost:${outerPort}` }
    this.forwards.set(port, forward)
    if (client.signal.aborted) this.stopForwarding(forward)
  }

  private stopForwarding({ port, servers }: Forward): void {
    for (const server of servers) server.close()
    this.forwards.delete(port)
  }
}
