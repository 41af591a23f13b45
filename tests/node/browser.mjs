// A clumsy person at a phone: every form reaches the server twice, and every result is reloaded.
import assert from 'node:assert/strict'
import fs from 'node:fs'
import path from 'node:path'
import { chromium, request as client } from 'playwright-core'

const folders = process.env.PATH.split(path.delimiter)
const candidates = folders.flatMap((dir) => ['chromium', 'chromium-browser'].map((name) => path.join(dir, name)))
export const browser = await chromium.launch({
  executablePath: candidates.find((file) => fs.existsSync(file)) ?? assert.fail('chromium is not on PATH'),
  args: [
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
    '--no-proxy-server',
    ...(process.argv.some((argument) => argument.startsWith('https:')) ? ['--ignore-certificate-errors'] : []),
  ],
})

export const faults = []
let lastPage

/** What the page that was used last shows. */
export const lastSeen = async () => [lastPage?.url(), await lastPage?.locator('body').innerText({ timeout: 1000 }).catch(String)]

/** A browser with cookies of its own. */
export async function phone(origin, options = {}) {
  // The tests' own authority signs the certificate.
  const ignoreHTTPSErrors = origin.startsWith('https:')
  const context = await browser.newContext({ viewport: { width: 360, height: 740 }, ignoreHTTPSErrors, ...options })
  context.setDefaultTimeout(60_000)
  context.on('weberror', (error) => faults.push(error.error().message))
  context.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()))
  context.on('request', (request) => {
    const isForeign = !request.url().startsWith(origin) && /^http(?!.*favicon)/.test(request.url())
    if (isForeign && !request.isNavigationRequest()) faults.push(request.url())
  })
  // As at a double click, the browser never sees the first answer.
  await context.route(`${origin}/**`, async (route) => {
    const request = route.request()
    if (request.method() === 'POST') {
      const cookie = (await context.cookies()).map(({ name, value }) => `${name}=${value}`).join('; ')
      const headers = { cookie, 'content-type': 'application/x-www-form-urlencoded' }
      const sender = await client.newContext({ ignoreHTTPSErrors })
      const first = await sender.post(request.url(), { headers, data: request.postData(), maxRedirects: 0 })
      if (first.status() !== 303) faults.push(`${request.url()} answered ${first.status()}`)
      await sender.dispose()
    }
    await route.continue()
  })
  return context
}

export async function tab(context) {
  const page = await context.newPage()
  const button = (name) => page.getByRole('button', { name, exact: true })
  const words = async () => (await page.locator('main').innerText()).replace(/Try again in.*/, '')
  const follow = (act) => ((lastPage = page), Promise.all([page.waitForEvent('load'), act()]))
  const self = {
    page,
    button,
    field: (label) => page.getByLabel(label, { exact: true }),
    open: (url) => ((lastPage = page), page.goto(url)),
    click: (name) => follow(() => page.getByRole('link', { name, exact: true }).click()),
    sees: async (text) => assert.ok((await words()).includes(text), `"${text}" is missing`),
    lacks: async (text) => assert.ok(!(await words()).includes(text), `"${text}" is there`),

    /** Fills in fields by their labels, and sends their form. */
    async press(name, typed = {}) {
      for (const [label, value] of Object.entries(typed)) await self.field(label).fill(value)
      await follow(() => button(name).click())
      const shown = await words()
      const reloaded = await page.reload()
      assert.equal(reloaded.request().method(), 'GET')
      assert.equal(await words(), shown)
    },

    /** Waits for a page, and checks that it suits a phone and a screen reader. */
    async reach(heading) {
      lastPage = page
      await page.getByRole('heading', { name: heading }).first().waitFor()
      await page.waitForLoadState()
      const found = await page.evaluate(() => {
        const visible = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility())
        const names = visible('button').map((it) => it.ariaLabel ?? it.innerText)
        return {
          isTooWide: document.documentElement.scrollWidth > innerWidth,
          unlabelled: visible('input').filter((it) => !it.labels.length).map((it) => it.name),
          low: visible('button, .button').filter((it) => it.offsetHeight < 44).map((it) => it.innerText),
          alike: names.filter((name, at) => names.indexOf(name) !== at),
        }
      })
      assert.deepEqual(found, { isTooWide: false, unlabelled: [], low: [], alike: [] })
      if (process.env.SCREENSHOTS) {
        await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${Date.now()} ${heading}.png`), fullPage: true })
      }
    },
  }
  return self
}
