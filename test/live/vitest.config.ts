import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/live/*.live.ts'],
    reporters: 'verbose',
    testTimeout: 600_000,
    hookTimeout: 300_000,
    server: { deps: { external: [/\/dist\//] } },
  },
})
