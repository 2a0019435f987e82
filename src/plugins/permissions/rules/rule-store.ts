import type { ListedRule } from '../../../core/index.ts'
import { settingsFolderOf } from '../../../util/worktree-paths.ts'
import { changeRuleList, EVERYWHERE, readRuleFile, type RuleFile, type RuleList, ruleFilePath } from './rule-file.ts'
import { parseRule, type Rule, type RuleSet } from './rules.ts'
import { readingsOf } from './slips.ts'

/** The rules of the plugin's settings, and by `RANK RULE` where each was set, if that is known. */
export interface ConfiguredRules extends Record<keyof RuleSet, readonly string[]> {
  readonly origins: Readonly<Record<string, string>>
}

export interface StoredRule extends Rule {
  readonly rank: keyof RuleSet
  readonly source: string
  /** The list of `permissions.json` that holds it, if one does. */
  readonly storedIn?: RuleList
}

/** The rules of one workspace. An agent shares them with its subagents, and they follow each change to the store. */
export interface SharedRules extends RuleSet {
  grantAlways(rules: readonly string[], scope?: 'project' | 'everywhere'): void
}

const RANKS = ['deny', 'granted', 'ask', 'allow'] as const

export function toListed({ rank, text, source, storedIn }: StoredRule): ListedRule {
  return { list: rank === 'granted' ? 'allow' : rank, rule: text, source, isRemovable: storedIn !== undefined }
}

/** The rules that outlast a session: those of the settings, and those of `permissions.json`. */
export class RuleStore {
  private readonly home: string
  private readonly configured: ConfiguredRules
  private file: RuleFile = {}
  private readonly byWorkspace = new Map<string, Record<keyof RuleSet, StoredRule[]>>()

  constructor(home: string, configured: ConfiguredRules) {
    this.home = home
    this.configured = configured
  }

  /** Reads the file afresh, and returns a view of a workspace's rules. It throws at a mistake in any of them. */
  open(cwd: string): SharedRules {
    this.reload()
    const current = (): RuleSet => this.rulesOf(cwd)
    current()
    return {
      get deny() {
        return current().deny
      },
      get granted() {
        return current().granted
      },
      get ask() {
        return current().ask
      },
      get allow() {
        return current().allow
      },
      grantAlways: (rules, scope) =>
        this.change({ always: scope === 'everywhere' ? EVERYWHERE : settingsFolderOf(cwd, this.home) }, (list) => [
          ...new Set([...list, ...rules]),
        ]),
    }
  }

  /** In order of rank. A rule that can be read in several ways is there once for each. */
  list(cwd: string): StoredRule[] {
    return RANKS.flatMap((rank) => this.rulesOf(cwd)[rank])
  }

  remove({ storedIn, text }: StoredRule): void {
    if (storedIn) this.change(storedIn, (list) => list.filter((rule) => rule !== text))
  }

  private change(list: RuleList, edit: (rules: readonly string[]) => string[]): void {
    changeRuleList(this.home, list, edit)
    this.reload()
  }

  private reload(): void {
    this.file = readRuleFile(this.home)
    this.byWorkspace.clear()
  }

  private rulesOf(cwd: string): Record<keyof RuleSet, StoredRule[]> {
    const known = this.byWorkspace.get(cwd)
    if (known) return known
    const { configured, file } = this
    const path = ruleFilePath(this.home)
    const project = settingsFolderOf(cwd, this.home)
    const ofRank = (rank: keyof RuleSet): StoredRule[] => {
      const isRestricting = rank === 'deny' || rank === 'ask'
      const parse = (text: string): Rule[] => (isRestricting ? readingsOf(text, cwd) : [parseRule(text)])
      const stored = (texts: readonly string[] | undefined, storedIn: RuleList, source: string): StoredRule[] =>
        (texts ?? []).flatMap(parse).map((rule) => ({ ...rule, rank, source, storedIn }))
      const originOf = (text: string): string => configured.origins[`${rank} ${text}`] ?? "the plugin's settings"
      return [
        ...configured[rank].flatMap(parse).map((rule) => ({ ...rule, rank, source: originOf(rule.text) })),
        ...(rank === 'granted'
          ? [
              ...stored(file.always?.[project], { always: project }, 'your answer, for this project'),
              ...stored(file.always?.[EVERYWHERE], { always: EVERYWHERE }, 'your answer, for everywhere'),
            ]
          : stored(file[rank], rank, path)),
      ]
    }
    const rules = { deny: ofRank('deny'), granted: ofRank('granted'), ask: ofRank('ask'), allow: ofRank('allow') }
    this.byWorkspace.set(cwd, rules)
    return rules
  }
}
