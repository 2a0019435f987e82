import { Validator } from '@cfworker/json-schema'
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { ReinsError } from '../../util/errors.ts'
import type { Awaitable } from '../../util/values.ts'
import { parseArguments } from '../../util/loose-json.ts'
import { applyAliases, Conformer, unwrapped } from './conform.ts'
import type { JsonSchema, Tool, ToolParameters } from './tool.ts'

export type Checked = { readonly value: unknown } | { readonly problem: string }

export interface ArgumentSchema {
  /** What the model is shown. */
  readonly json: JsonSchema
  /** Parses a call's raw arguments, converts those that have only one reading, and validates them. */
  check(raw: string, tool?: Pick<Tool, 'name' | 'aliases' | 'normalize'>): Awaitable<Checked>
}

const MAX_PROBLEMS_SHOWN = 5
const MAX_VALIDATORS = 100

const validators = new Map<string, Validator>()

const problemOf = (problems: string[]): Checked => ({ problem: problems.slice(0, MAX_PROBLEMS_SHOWN).join(' ') })
const located = (path: string, message: string): string => (path ? `${path}: ${message}` : message)

function isStandard(parameters: ToolParameters): parameters is StandardSchemaV1 & StandardJSONSchemaV1 {
  return '~standard' in parameters
}

function standardValidator(schema: StandardSchemaV1): (value: unknown) => Awaitable<Checked> {
  const toChecked = (result: StandardSchemaV1.Result<unknown>): Checked => {
    if (!result.issues) return { value: result.value }
    const keyOf = (segment: PropertyKey | StandardSchemaV1.PathSegment): string =>
      String(typeof segment === 'object' ? segment.key : segment)
    return problemOf(result.issues.map(({ path = [], message }) => located(path.map(keyOf).join('/'), `${message}.`)))
  }
  return (value) => {
    const result = schema['~standard'].validate(value)
    return result instanceof Promise ? result.then(toChecked) : toChecked(result)
  }
}

/** Every runtime registers the same tools, so a validator is kept by the text of its schema. */
function validatorFor(schema: JsonSchema): Validator {
  const text = JSON.stringify(schema)
  if (validators.size >= MAX_VALIDATORS) validators.clear()
  // The validator writes into its schema.
  const validator = validators.get(text) ?? new Validator(structuredClone(schema), '2020-12')
  validators.set(text, validator)
  return validator
}

function jsonValidator(schema: JsonSchema): (value: unknown) => Checked {
  let validator: Validator | undefined
  return (value) => {
    // It is only worth building for a tool that gets called.
    validator ??= validatorFor(schema)
    const { valid, errors } = validator.validate(value)
    if (valid) return { value }
    const causes = errors.filter(({ keyword }) => !['properties', 'items', 'false'].includes(keyword))
    return problemOf(causes.map(({ instanceLocation, error }) => located(instanceLocation.slice(2), error)))
  }
}

/** An optional argument that is blank and fails a rule, such as a least length, was meant as absent. */
function withoutBlanks(args: object, { required }: JsonSchema): object | undefined {
  const entries = Object.entries(args)
  const isRequired = (key: string): boolean => Array.isArray(required) && required.includes(key)
  const given = entries.filter(([key, item]) => isRequired(key) || (item !== null && item !== ''))
  return given.length < entries.length ? Object.fromEntries(given) : undefined
}

/**
 * Makes the checker that `ctx.tools` uses for a tool's arguments.
 *
 * @example
 * const checked = await compileParameters(schema).check('{"count":"3"}') // { value: { count: 3 } }
 */
export function compileParameters(parameters: ToolParameters): ArgumentSchema {
  if (isStandard(parameters) && !parameters['~standard'].jsonSchema) {
    throw new ReinsError(
      'INVALID_TOOL',
      'this schema cannot describe itself as JSON Schema; use zod 4, or pass a JSON Schema',
    )
  }
  const { $schema: _version, ...json } = structuredClone(
    isStandard(parameters) ? { ...parameters['~standard'].jsonSchema.input({ target: 'draft-2020-12' }) } : parameters,
  )
  const validate = isStandard(parameters) ? standardValidator(parameters) : jsonValidator(json)
  return {
    json,
    check(raw, tool) {
      const parsed = parseArguments(raw)
      if ('problem' in parsed) return parsed
      const named = applyAliases(unwrapped(parsed.value, json, tool?.name), json, tool?.aliases)
      const conformer = new Conformer(json, parsed.json)
      const value = conformer.conform(tool?.normalize?.(named) ?? named, json) as object
      if (conformer.problems.length > 0) return problemOf(conformer.problems)
      const orWithoutBlanks = (checked: Checked): Awaitable<Checked> => {
        const given = 'problem' in checked && withoutBlanks(value, json)
        return given ? validate(given) : checked
      }
      const checked = validate(value)
      return checked instanceof Promise ? checked.then(orWithoutBlanks) : orWithoutBlanks(checked)
    },
  }
}
