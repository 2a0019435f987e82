import { sessionClientContract } from 'reins/testing'
import { afterAll, describe, test } from 'vitest'
import { missingServers } from '../support/fleet.ts'
