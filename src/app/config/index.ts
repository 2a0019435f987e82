import { join } from 'node:path'
import { ReinsError } from '../../kernel/errors.ts'
import { readTextFile } from '../../kernel/text-file.ts'
import { COMPACTION_SCHEMA, type CompactionConfig } from '../../plugins/compaction/index.ts'
import { RETRY_SCHEMA, type RetryConfig } from '../../plugins/retry/index.ts'
import { MODELS_SCHEMA, type ModelsConfig } from '../../providers/settings.ts'

export interface Config {
  readonly models?: ModelsConfig
  readonly retry?: RetryConfig | false
  readonly compaction?: CompactionConfig | false
}

const SCHEMA = {
  type: 'object',
  properties: {
    models: { type: 'object', properties: MODELS_SCHEMA },
    retry: { type: ['object', 'boolean'], properties: RETRY_SCHEMA },
    compaction: { type: ['object', 'boolean'], properties: COMPACTION_SCHEMA },
  },
}

export async function readConfig(home: string): Promise<Config> {
  const file = join(home, 'config.yaml')
  const text = await readTextFile(file)
  if (text === undefined) return {}
  const [{ parseYaml }, { findMistake }] = await Promise.all([import('./yaml.ts'), import('./check.ts')])
  const { value = {}, locate } = parseYaml(text, file)
  const mistake = findMistake(value, SCHEMA)
  if (mistake)
    throw new ReinsError(
      'BAD_CONFIG',
      `${locate(mistake.path)}: ${mistake.path.join('.') || 'the file'} ${mistake.problem}`,
    )
  return value as Config
}
