import { absolutePath, isWithin, realPath } from '../../kernel/paths.ts'
import type { ToolExecution } from '../../tools/tool.ts'
import type { Guards } from './guards.ts'
import type { Mode } from './modes.ts'
import type { NamedPath } from './named-paths.ts'
import type { Rule, RuleSet } from './rules.ts'

export interface Situation {
  readonly mode: Mode
  readonly cwd: string
  /** The sandbox's temporary folder, once there is one. */
  readonly temp: string | undefined
  readonly rules: RuleSet
  readonly guards: Guards
  readonly covers: (rule: Rule, path: string) => boolean
  readonly hasSandbox: () => Promise<boolean>
}

/** Weighs one call. In order of rank: a deny, plan mode, a grant, an ask rule, an allow rule, and what the mode says. */
export class Verdict {
  /** Why the call can't run, whoever is asked. */
  refusal: string | undefined
  /** Why a person must be asked, by the rule that would settle it. */
  readonly questions = new Map<string, string>()
  /** The guarded paths that the call names. Once it may run, the sandbox must not keep it from them. */
  readonly approved: Record<NamedPath['kind'], string[]> = { read: [], write: [] }
  isSandboxed = false
  private readonly situation: Situation

  constructor(situation: Situation) {
    this.situation = situation
  }

  async weigh({ name, access, isReadOnly }: ToolExecution): Promise<this> {
    const { mode, cwd } = this.situation
    const isNamed = (rule: Rule): boolean => rule.tool === name && rule.pattern === undefined
    const isUnknownRisk = !access && !isReadOnly
    if (mode === 'plan' && !isReadOnly)
      this.refusal = 'plan mode allows only reading. When your plan is ready, call present_plan.'
    this.settle({
      restricts: isNamed,
      allows: (rules) => rules.some(isNamed),
      grant: name,
      concern: isUnknownRisk ? `${name} may have side effects` : undefined,
    })

    for (const item of access ?? []) {
      if (item.kind === 'fetch') this.weighFetch(new URL(item.url).host)
      else if (item.kind === 'command') await this.weighCommand(item.command, isReadOnly, item.unsandboxed === true)
      else
        this.weighPath(
          { kind: item.kind, path: absolutePath(item.path, cwd), isRemoval: false, isCertain: true },
          false,
        )
    }
    return this
  }

  /** With `isFenced`, something else keeps the write within bounds, and only rules and guards are left to judge. */
  weighPath({ kind, path, isRemoval, isCertain }: NamedPath, isFenced: boolean): void {
    const { mode, cwd, temp, guards, covers } = this.situation
    const real = realPath(path)
    const [forms, isInside] = [[path, real], isWithin(real, cwd)]
    const guarded =
      kind === 'read'
        ? forms.some((form) => guards.isSecret(form))
          ? 'it may hold secrets'
          : undefined
        : forms.map((form) => guards.concernWith(form, isRemoval)).find(Boolean)
    const isTemporary = temp !== undefined && isWithin(real, temp)
    const isOrdinary = kind === 'read' || !isCertain || isFenced || isTemporary || (isInside && mode !== 'ask')
    const concern = guarded ?? (isOrdinary ? undefined : isInside ? 'the mode is ask' : 'it is outside the workspace')
    // A rule without a path speaks of ordinary files in the workspace, not of secrets or the whole disk.
    const allows = (rule: Rule): boolean =>
      rule.tool === kind && (rule.pattern === undefined ? isInside && !guarded : covers(rule, real))
    this.settle({
      restricts: (rule) =>
        rule.tool === kind && (rule.pattern === undefined ? isCertain : forms.some((form) => covers(rule, form))),
      allows: (rules) => rules.some(allows),
      grant: `${kind}(=${real})`,
      concern: concern && `${kind === 'read' ? 'reading' : 'changing'} ${real} needs approval, as ${concern}`,
    })
    if (guarded || this.questions.has(`${kind}(=${real})`)) this.approved[kind].push(real)
  }

  private weighFetch(host: string): void {
    const matches = (rule: Rule): boolean => rule.tool === 'web_fetch' && coversHost(rule, host)
    this.settle({
      restricts: matches,
      allows: (rules) => rules.some(matches),
      grant: `web_fetch(${host})`,
      concern: `fetching from ${host} needs approval`,
    })
  }

  private async weighCommand(source: string, isReadOnly: boolean, wantsOut: boolean): Promise<void> {
    const { mode, cwd, rules, hasSandbox } = this.situation
    const { allowsScript, analyse, namedPaths, restrictsScript } = await import('./commands.ts')
    const script = analyse(source)
    const ofTools = (list: readonly Rule[], ...tools: string[]): Rule[] =>
      list.filter(({ tool }) => tools.includes(tool))
    const tools = wantsOut ? ['bash', 'unsandboxed'] : ['bash']
    // A rule for leaving the sandbox also spares the command from it when the model didn't think to ask.
    const isLetOut =
      !isReadOnly &&
      allowsScript(ofTools([...rules.granted, ...rules.allow], 'unsandboxed'), source, script) &&
      script.redirects.length === 0
    this.isSandboxed = mode !== 'full' && !wantsOut && !isLetOut && (await hasSandbox())

    const isInDoubt = ofTools([...rules.deny, ...rules.ask], ...tools).some(
      (rule) => restrictsScript(rule, source, script) === 'maybe',
    )
    const concern = [
      wantsOut && 'running outside the sandbox needs approval',
      (script.isOpaque || isInDoubt) && "this command needs approval, as what it runs can't be told from its text",
      !isReadOnly && mode === 'ask' && 'this command needs approval, as the mode is ask',
      !isReadOnly && !this.isSandboxed && 'this command needs approval, as there is no sandbox',
    ].find((reason) => reason !== false)
    const permitting = wantsOut ? ['unsandboxed'] : ['bash', 'unsandboxed']
    const grant = `${permitting[0]}(=${source})`
    this.settle({
      restricts: (rule) => tools.includes(rule.tool) && restrictsScript(rule, source, script) === true,
      allows: (list) => allowsScript(ofTools(list, ...permitting), source, script),
      grant,
      concern,
      isInDoubt,
    })

    // Whoever approves a whole script approves its redirections.
    const isWhollyJudged =
      this.questions.has(grant) ||
      ofTools([...rules.granted, ...rules.allow], ...permitting).some(
        ({ pattern, isExact }) => pattern === undefined || (isExact && pattern === source),
      )
    const isFenced = isWhollyJudged || (this.isSandboxed && mode === 'workspace')
    for (const path of namedPaths(script, cwd)) this.weighPath(path, isFenced)
    if (!isFenced && mode !== 'full' && script.redirects.some(({ target }) => target.kind === 'dynamic')) {
      this.questions.set(grant, "this command needs approval, as where it writes can't be told from its text")
    }
  }

  private settle(point: {
    restricts: (rule: Rule) => boolean
    allows: (rules: readonly Rule[]) => boolean
    grant: string
    /** Why the mode wants a person asked, if it does. */
    concern: string | undefined
    /** A deny may apply, so neither `full` nor an allow rule settles it. */
    isInDoubt?: boolean
  }): void {
    const { mode, rules } = this.situation
    const { restricts, allows, grant, concern, isInDoubt } = point
    const denial = rules.deny.find(restricts)
    if (denial) this.refusal = `the rule ${denial.text} denies this. Don't try to get around it.`
    const asking = rules.ask.find(restricts)
    if (!asking && (!concern || (mode === 'full' && !isInDoubt))) return
    if (isInDoubt ? rules.granted.some(({ text }) => text === grant) : allows(rules.granted)) return
    if (asking) this.questions.set(grant, `the rule ${asking.text} asks for approval`)
    else if (concern && (isInDoubt || !allows([...rules.granted, ...rules.allow]))) this.questions.set(grant, concern)
  }
}

/** `example.com` covers any of its ports, and `*.example.com` its subdomains. */
export function coversHost({ pattern }: Rule, host: string): boolean {
  if (pattern === undefined) return true
  const wanted = pattern.toLowerCase().replace(/^domain:/, '')
  const forms = [host, host.replace(/:\d+$/, '')].map((form) => form.replace(/\.(?=:|$)/, ''))
  return forms.some((form) => (wanted.startsWith('*.') ? form.endsWith(wanted.slice(1)) : form === wanted))
}
