import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Most tests wait for other processes, so even two cores have room for two at a time.
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Tests import the built package, which Node should load as it would for a user.
    server: { deps: { external: [/\/dist\//] } },
  },
})
