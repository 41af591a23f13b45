// Drives Chromium through one journey: node pages.mjs JOURNEY URL HANDLE PASSWORD BACKSTAGE_PORT.
// With SCREENSHOTS set to a folder, it saves a picture of each page that it checks.
import assert from 'node:assert/strict'
import { createHmac } from 'node:crypto'
import net from 'node:net'
import readline from 'node:readline'
import { browser, faults, lastSeen, phone, tab } from './browser.mjs'
import { consoleWork } from './console.mjs'
import { move } from './move.mjs'
import { rescue } from './rescue.mjs'
import { slips } from './slips.mjs'

const [journey, link, handle, password, port] = process.argv.slice(2)
const { origin } = new URL(link)

const socket = net.connect(Number(port), '127.0.0.1')
const answers = readline.createInterface({ input: socket })[Symbol.asyncIterator]()

/** Asks the test for what a browser cannot do. */
async function backstage(wish) {
  socket.write(`${wish}\n`)
  return (await answers.next()).value
}

const context = await phone(origin)
const { page, button, field, press, reach, sees } = await tab(context)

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
  await button('Authorize').click()
  await page.getByRole('heading', { name: 'Welcome back' }).waitFor()
}

async function recoveryCodes() {
  await reach('Save your recovery codes')
  return page.locator('.secret li').allInnerTexts()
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
  async puzzle() {
    await page.goto(link)
    await reach('Create an account')
    await press('Create account', { Handle: handle, Email: 'alice@example.com', Password: password })

    const app = await (await browser.newContext()).newPage()
    const answer = app.waitForRequest((request) => request.url().includes('code='), { timeout: 60_000 })
    await app.goto(await backstage('app'))
    return Object.fromEntries(new URL((await answer).url()).searchParams)
  },

  rescue: () => rescue({ origin, password, backstage }),
  move: () => move({ origin, password, backstage }),
  console: () => consoleWork({ origin, password, backstage }),
  slips: () => slips({ origin, password, backstage }),

  async consent() {
    await signIn(link)
    await reach('Authorize')
    await page.getByLabel('See your email address').uncheck()
    await authorize()
  },

  async totp() {
    await signIn(`${origin}/account/security`)
    await reach('Two-step sign-in')
    await press('Set up an authenticator app')
    await reach('Set up an authenticator app')
    assert.ok(await page.locator('img.qr').evaluate((image) => image.naturalWidth > 0))
    assert.match(await page.getByText('Open in an app').getAttribute('href'), /^otpauth:/)
    assert.equal(await field('Code').getAttribute('inputmode'), 'numeric')
    const key = await page.locator('.secret').innerText()
    await press('Turn on', { Code: totp(key, 0) })
    await recoveryCodes()
    await page.goto(`${origin}/account/security`)
    await press('Make new codes')
    await press('Make new codes')
    const [code] = await recoveryCodes()
    await context.clearCookies()

    await signIn(link)
    await reach('Confirm it’s you')
    await press('Continue', { Code: totp(key, 1) })
    await authorize()
    await context.clearCookies()

    await signIn(`${origin}/account/security`)
    await page.getByText('Enter a recovery code').click()
    await press('Use this code', { 'Code with letters': code })
    await sees('9 left')
    await press('Turn off the authenticator app')
    await press('Turn off')
  },

  async passkey() {
    const devtools = await context.newCDPSession(page)
    await devtools.send('WebAuthn.enable')
    const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true }
    const options = { protocol: 'ctap2', transport: 'internal', ...abilities }
    const { authenticatorId } = await devtools.send('WebAuthn.addVirtualAuthenticator', { options })
    await signIn(`${origin}/account/security`)
    await reach('Passkeys')
    await press('Add a passkey', { 'Name for a new passkey': ' ' })
    await sees('A passkey needs a name')
    assert.deepEqual((await devtools.send('WebAuthn.getCredentials', { authenticatorId })).credentials, [])
    await press('Add a passkey', { 'Name for a new passkey': 'Phone' })
    const codes = await recoveryCodes()
    await context.clearCookies()

    // The ceremony begins at the press, so it does not matter how long the page has been open.
    await signIn(`${origin}/account`)
    await reach('Confirm it’s you')
    const sending = page.waitForRequest((request) => request.method() === 'POST')
    await Promise.all([page.waitForRequest(/passkey\/options/), press('Use a passkey')])
    await reach('Handle')
    if (origin.startsWith('https:')) {
      const cookies = (await context.cookies()).filter((cookie) => cookie.secure && cookie.httpOnly)
      assert.deepEqual(cookies.map((cookie) => cookie.name).sort(), ['__Host-atoll-device', '__Host-atoll-session'])
      assert.equal(await page.evaluate(() => performance.getEntriesByType('navigation')[0].nextHopProtocol), 'h2')
    }

    // Its answer is no good in another form.
    const sent = await sending
    await page.goto(`${origin}/account/login`)
    const form = new URLSearchParams(sent.postData())
    form.set('csrf', await page.locator('[name=csrf]').first().inputValue())
    assert.equal((await context.request.post(sent.url(), { form: Object.fromEntries(form) })).status(), 400)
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
  socket.write(`report ${JSON.stringify(report ?? null)}\n`)
} catch (error) {
  console.error(faults, ...(await lastSeen()))
  throw error
} finally {
  socket.destroySoon()
  await browser.close()
}
