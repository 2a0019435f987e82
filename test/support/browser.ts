import { execFileSync } from 'node:child_process'
import { chromium } from 'playwright-core'
import { afterAll, expect, onTestFinished } from 'vitest'
import { need } from './system.ts'

let launching: ReturnType<typeof chromium.launch> | undefined
afterAll(async () => (await launching)?.close())

/** A page in real Chromium. The test fails if a tab throws, breaks its content policy, or asks another host for anything. */
export async function openPage(context, options = {}) {
  need(context, 'chromium')
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim()
  const browser = await (launching ??= chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] }))
  const profile = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options })
  profile.setDefaultTimeout(20_000)
  const faults: string[] = []
  profile.on('weberror', (fault) => faults.push(fault.error().message))
  profile.on('console', (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()))
  profile.on(
    'request',
    (request) => /^(http:\/\/127\.0\.0\.1:|file:|data:|blob:)/.test(request.url()) || faults.push(request.url()),
  )
  onTestFinished(async () => {
    await profile.close()
    expect(faults).toEqual([])
  })
  return profile.newPage()
}
