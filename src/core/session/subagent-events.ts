/** What a parent's log says of one of its subagents. */
export interface ChildRecord {
  /** The id of its session. */
  readonly id: string
  /** The id that the parent's model knows it by, if that is another. It is so in a fork, whose subagents are copies. */
  readonly name?: string
  readonly kind: string
  /** The start of its task. */
  readonly title: string
  readonly status: 'running' | 'done' | 'stopped'
  /** It was stopped, and its parent has yet to hear of that. */
  readonly isLost?: true
  /** It started with its parent's history. */
  readonly isFork?: true
  readonly model?: string
  /** The plugin that started it for the person. The parent's model doesn't know of such a child. */
  readonly plugin?: string
}

declare module './events.ts' {
  interface SessionEvents {
    /** An agent's latest children. The one that has just changed comes last. */
    'subagent/list': { readonly children: readonly ChildRecord[] }
    /** Follows the copied events of a fork that has subagents. For each id in those events, it gives the id of the copy. */
    'session/forked': { readonly subagents: Readonly<Record<string, string>> }
  }
}
