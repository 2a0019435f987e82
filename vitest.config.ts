import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 60_000,
    // Tests import the built package, which Node should load as it would for a user.
    server: { deps: { external: [/\/dist\//] } },
  },
})
