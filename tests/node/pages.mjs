// Drives Chromium through one journey: node pages.mjs JOURNEY AUTHORIZATION_URL HANDLE PASSWORD. It prints JSON.
import assert from 'node:assert/strict'
import { createHmac } from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { chromium } from 'playwright-core'

const [journey, link, handle, password] = process.argv.slice(2)
const { origin } = new URL(link)
// The tests' own authority signs the certificate.
const isHttps = origin.startsWith('https:')

const folders = process.env.PATH.split(path.delimiter)
const candidates = folders.flatMap((dir) => ['chromium', 'chromium-browser'].map((name) => path.join(dir, name)))
const browser = await chromium.launch({
  executablePath: candidates.find((file) => fs.existsSync(file)) ?? assert.fail('chromium is not on PATH'),
  args: [
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
    '--no-proxy-server',
    ...(isHttps ? ['--ignore-certificate-errors'] : []),
  ],
})
const context = await browser.newContext({ viewport: { width: 360, height: 740 }, ignoreHTTPSErrors: isHttps })
context.setDefaultTimeout(60_000)
const page = await context.newPage()

const faults = []
page.on('pageerror', (error) => faults.push(error.message))
page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()))
page.on('request', (request) => {
  const isForeign = !request.url().startsWith(origin) && /^http(?!.*favicon)/.test(request.url())
  if (isForeign && !request.isNavigationRequest()) faults.push(request.url())
})

const field = (label) => page.getByLabel(label, { exact: true })
const press = (name) => page.getByRole('button', { name, exact: true }).click()

/** Waits for a page, and checks that it fits a phone and that each field has a label. */
async function reach(heading) {
  await page.getByRole('heading', { name: heading }).waitFor()
  await page.waitForLoadState()
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${heading} is too wide`)
  const labels = await page.locator('input:visible').evaluateAll((inputs) => inputs.map((input) => input.labels.length))
  assert.ok(labels.every(Boolean), `${heading} lacks a label`)
}

async function signIn(url) {
  await page.goto(url)
  await reach('Sign in')
  await page.locator('#username:focus').waitFor()
  await page.keyboard.type(handle)
  await page.keyboard.press('Tab')
  await page.keyboard.type(password)
  await page.keyboard.press('Enter')
}

async function authorize() {
  await reach('Authorize')
  await press('Authorize')
  await page.getByRole('heading', { name: 'Welcome back' }).waitFor()
}

async function saveRecoveryCodes() {
  await reach('Save your recovery codes')
  const codes = await page.locator('.secret li').allInnerTexts()
  await context.clearCookies()
  return codes
}

/** RFC 6238, apart from the server's library. */
function totp(key, stepsAhead) {
  const alphabet = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'
  const bits = [...key.replaceAll(' ', '')].map((letter) => alphabet.indexOf(letter).toString(2).padStart(5, '0'))
  const secret = Buffer.from(bits.join('').match(/.{8}/g).map((byte) => parseInt(byte, 2)))
  const step = (Math.floor(Date.now() / 30_000) + stepsAhead).toString(16).padStart(16, '0')
  const hash = createHmac('sha1', secret).update(step, 'hex').digest()
  return String((hash.readUInt32BE(hash[19] & 15) & 0x7fffffff) % 1e6).padStart(6, '0')
}

const journeys = {
  async consent() {
    await signIn(link)
    await reach('Authorize')
    await page.getByLabel('See your email address').uncheck()
    await authorize()
  },

  async totp() {
    await signIn(`${origin}/account/security`)
    await press('Set up')
    await reach('Set up an authenticator app')
    assert.ok(await page.locator('img.qr').evaluate((image) => image.naturalWidth > 0))
    const key = await page.locator('.secret').innerText()
    await field('Code').fill(totp(key, 0))
    await press('Turn on')
    await saveRecoveryCodes()

    await signIn(link)
    await reach('Confirm it’s you')
    await field('Code').fill(totp(key, 1))
    await press('Continue')
    await authorize()
  },

  async passkey() {
    const devtools = await context.newCDPSession(page)
    await devtools.send('WebAuthn.enable')
    const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true }
    const options = { protocol: 'ctap2', transport: 'internal', ...abilities }
    const { authenticatorId } = await devtools.send('WebAuthn.addVirtualAuthenticator', { options })
    await signIn(`${origin}/account/security`)
    await reach('Passkeys')
    await field('Name for a new passkey').fill('Phone')
    await press('Add a passkey')
    const codes = await saveRecoveryCodes()

    await signIn(`${origin}/account`)
    await reach('Confirm it’s you')
    const [sent] = await Promise.all([page.waitForRequest(/login\/passkey/), press('Use a passkey')])
    await reach('Handle')
    if (isHttps) {
      const cookies = (await context.cookies()).filter((cookie) => cookie.secure && cookie.httpOnly)
      assert.deepEqual(cookies.map((cookie) => cookie.name).sort(), ['__Host-atoll-device', '__Host-atoll-session'])
      assert.equal(await page.evaluate(() => performance.getEntriesByType('navigation')[0].nextHopProtocol), 'h2')
    }
    const headers = { 'content-type': 'application/x-www-form-urlencoded' }
    assert.equal((await context.request.post(sent.url(), { headers, data: sent.postData() })).status(), 400)
    await context.clearCookies()

    await page.goto(link)
    await devtools.send('WebAuthn.setResponseOverrideBits', { authenticatorId, isBogusSignature: true })
    await press('Use a passkey')
    await page.getByText('could not be verified').waitFor()
    await devtools.send('WebAuthn.setResponseOverrideBits', { authenticatorId })
    await press('Use a passkey')
    await authorize()
    return codes
  },
}

try {
  const report = await journeys[journey]()
  assert.deepEqual(faults, [])
  console.log(JSON.stringify(report ?? null))
} catch (error) {
  console.error(page.url(), faults, await page.locator('body').innerText({ timeout: 1000 }).catch(String))
  throw error
} finally {
  await browser.close()
}
