// One entry per harness. Functions receive { url, home, work, install, bin(name) }.
//   package         npm name, installed in $PEERS/<entry name>
//   wire            'chat' or 'responses'
//   usageCap        optional ceiling on the prompt tokens the mock reports
//   files, env      configuration: paths relative to the scratch HOME, variables
//   launch, resume  argv for a new headless run, and to continue the newest session
//   read, shell     [tool name, arguments]
//   edit            the same, for those that bench/batch.mjs runs
//   store           which files under HOME are the session
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const here = (name) => fileURLToPath(new URL(name, import.meta.url))
const WINDOW = 100_000_000 // tokens: nothing may compact

const floor = {
  wire: 'chat',
  launch: ({ url }, prompt) => [process.execPath, here('floor.mjs'), url, prompt],
  read: (path) => ['read', { path }],
  shell: (command) => ['bash', { command }],
}

const reinsRun = ({ bin, url }) => [
  bin('reins'),
  'run',
  '--model',
  'compatible/race',
  '--base-url',
  url,
  '--context-window',
  `${WINDOW}`,
]
const reins = {
  package: 'reins',
  wire: 'chat',
  launch: (place, prompt) => [...reinsRun(place), prompt],
  resume: (place, prompt) => [...reinsRun(place), '--continue', prompt],
  read: (path) => ['read', { file_path: path }],
  shell: (command) => ['bash', { command }],
  edit: (path, from, to) => ['edit', { file_path: path, old_string: from, new_string: to }],
  store: /\.reins\/sessions\//,
}

const dsh = {
  package: '@deepseek-ai/dsh',
  wire: 'chat',
  files: ({ url }) => ({
    '.dsh/settings.yaml': {
      'llm-deepseek': { baseURL: url, models: [{ id: 'deepseek-v4-flash', contextWindow: WINDOW }] },
    },
    'resume.yml': [
      { id: 'headless-runner', disabled: true },
      { insert: [{ id: 'race-resume', name: here('dsh-resume.mjs') }] },
    ],
  }),
  env: ({ url, home }) => ({
    DSH_HOME: join(home, '.dsh'),
    DSH_TELEMETRY_DISABLED: '1',
    DEEPSEEK_BASE_URL: url,
    DEEPSEEK_API_KEY: 'mock',
  }),
  launch: ({ bin }, prompt) => [bin('dsh'), '--profile', 'headless', prompt],
  resume: ({ bin, home }, prompt) => [bin('dsh'), '--profile', 'headless', '--patch', join(home, 'resume.yml'), prompt],
  read: (path) => ['read', { file_path: path }],
  shell: (command) => ['bash', { command, description: 'Print a file' }],
  store: /\.dsh\/sessions\//,
}

const pi = {
  package: '@earendil-works/pi-coding-agent',
  wire: 'chat',
  files: ({ url }) => ({
    '.pi/agent/models.json': {
      providers: {
        mock: {
          baseUrl: url,
          api: 'openai-completions',
          apiKey: 'mock',
          models: [{ id: 'race', reasoning: true, contextWindow: WINDOW }],
        },
      },
    },
    '.pi/agent/settings.json': {
      defaultProvider: 'mock',
      defaultModel: 'race',
      enableAnalytics: false,
      cacheWarming: 'off',
    },
  }),
  env: () => ({ PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1' }),
  launch: ({ bin }, prompt) => [bin('pi'), '-p', prompt],
  resume: ({ bin }, prompt) => [bin('pi'), '--continue', '-p', prompt],
  read: (path) => ['read', { path }],
  shell: (command) => ['bash', { command }],
  edit: (path, from, to) => ['edit', { path, edits: [{ oldText: from, newText: to }] }],
  store: /\.pi\/agent\/sessions\//,
}

const opencode = {
  package: 'opencode-ai',
  wire: 'chat',
  files: ({ url }) => ({
    '.config/opencode/opencode.json': {
      model: 'mock/race',
      small_model: 'mock/race',
      enabled_providers: ['mock'],
      autoupdate: false,
      share: 'disabled',
      provider: {
        mock: {
          npm: '@ai-sdk/openai-compatible',
          options: { baseURL: url, apiKey: 'mock' },
          models: {
            race: {
              reasoning: true,
              interleaved: { field: 'reasoning_content' },
              limit: { context: WINDOW, output: 32000 },
            },
          },
        },
      },
    },
    // It fetches its plugin SDK from npm at start unless these say it is there.
    '.config/opencode/node_modules/.keep': '',
    '.config/opencode/package-lock.json': { packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } } },
  }),
  env: () => ({
    OPENCODE_DISABLE_AUTOUPDATE: '1',
    OPENCODE_DISABLE_MODELS_FETCH: '1',
    OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
    OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
    npm_config_offline: 'true',
  }),
  launch: ({ bin }, prompt) => [bin('opencode'), 'run', prompt],
  resume: ({ bin }, prompt) => [bin('opencode'), 'run', '--continue', prompt],
  read: (path) => ['read', { filePath: path }],
  shell: (command) => ['bash', { command, description: 'Print a file' }],
  store: /opencode\.db(-wal)?$/,
}

const CODEX_ONLINE_FEATURES = [
  'apps',
  'plugins',
  'remote_plugin',
  'tool_suggest',
  'api_key_model_discovery',
  'daemon_auto_start',
  'daemon_updates',
  'in_app_updates',
]
const codex = {
  package: '@openai/codex',
  wire: 'responses',
  usageCap: 100_000, // it compacts despite the window declared below
  files: ({ url }) => ({
    '.codex/config.toml': [
      'model = "race"',
      'model_provider = "mock"',
      `model_context_window = ${WINDOW}`,
      `model_auto_compact_token_limit = ${WINDOW}`,
      'check_for_update_on_startup = false',
      'web_search = "disabled"',
      'analytics.enabled = false',
      'feedback.enabled = false',
      'otel.metrics_exporter = "none"',
      ...CODEX_ONLINE_FEATURES.map((name) => `features.${name} = false`),
      `model_providers.mock = { name = "mock", base_url = "${url}", wire_api = "responses" }`,
    ].join('\n'),
  }),
  launch: ({ bin }, prompt) => [bin('codex'), 'exec', '--skip-git-repo-check', prompt],
  resume: ({ bin }, prompt) => [bin('codex'), 'exec', '--skip-git-repo-check', 'resume', '--last', prompt],
  read: (path) => ['exec_command', { cmd: `cat ${path}`, login: false }], // it has no read-file tool
  shell: (cmd) => ['exec_command', { cmd, login: false }],
  store: /\.codex\/(sessions\/|thread_history)/,
}

export const peers = { floor, reins, dsh, pi, opencode, codex }
