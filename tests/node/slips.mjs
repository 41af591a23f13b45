// The slips of ordinary people, one after another on one server. Alice's account exists, and her quota is full.
import assert from 'node:assert/strict'
import { phone, tab } from './browser.mjs'

export async function slips({ origin, password, backstage }) {
  const scriptless = await phone(origin, { javaScriptEnabled: false })
  const bob = await tab(scriptless)
  const signIn = (who, name, secret = password) => who.press('Sign in', { 'Handle or email': name, Password: secret })
  const code = () => backstage('code')

  // Signing up states its rules, and keeps what was typed.
  await bob.open(`${origin}/account/signup`)
  await bob.sees('3 to 18 letters')
  await bob.sees('At least 8 characters')
  await bob.press('Create account', { Handle: 'john.smith', Email: 'bob@example.com', Password: password })
  await bob.sees('no dots or spaces. You can switch to a domain')
  await bob.reach('Create an account')
  await bob.press('Create account', { Handle: 'bob', Password: password })
  await bob.sees('bob@example.com')

  // A second account joins the first, and each tab keeps to its own.
  await bob.click('Data')
  const alice = await tab(scriptless)
  await alice.open(`${origin}/account/login`)
  await signIn(alice, 'alice')
  const [download] = await Promise.all([bob.page.waitForEvent('download'), bob.page.getByText('Download repo').click()])
  assert.equal(download.suggestedFilename(), 'bob.test.car')
  await bob.press('Deactivate account')
  await bob.reach('Please confirm')
  await bob.press('Deactivate account')
  await bob.sees('@bob.test')
  await bob.sees('This account is deactivated')
  await bob.press('Activate account')
  await bob.page.goBack()
  await bob.lacks('is deactivated')
  await alice.click('Data')
  await alice.reach('Storage')
  assert.equal(await alice.field('Records').evaluate((gauge) => gauge.position), 1)

  // Mail: a refusal is reported, a code can be sent again or entered later, and its hyphen is optional.
  await bob.click('Account')
  await backstage('mail refuses')
  await bob.press('Confirm this address')
  await bob.sees('No code was sent')
  await backstage('mail accepts')
  await bob.press('Send a new code')
  await bob.reach('Email')
  await bob.click('Cancel')
  await bob.click('I already have a code')
  await bob.press('Confirm', { 'Code from the email': (await code()).replace('-', '').toLowerCase() })
  await bob.click('Security')
  await bob.press('Turn on emailed codes')
  await bob.click('Account')
  await bob.press('Change address')
  await bob.press('Change address', { 'Code sent to your current address': await code(), 'New address': 'Bob@example.com' })
  await bob.sees('your address already')
  await bob.press('Change address', { 'New address': 'robert@example.com' })
  await bob.sees('codes are off until you confirm')
  await bob.press('Confirm this address')
  await bob.press('Confirm', { 'Code from the email': await code() })

  // A reset keeps a right code beside a short password. Emailed codes are back after the change of address.
  await bob.press('Sign out')
  await bob.reach('Choose an account')
  await bob.open(`${origin}/account/reset`)
  await bob.press('Send code', { Email: 'robert@example.com' })
  await code()
  await bob.press('Send a new code')
  await bob.press('Set password', { 'Code from the email': await code(), 'New password': 'short' })
  await bob.reach('Reset your password')
  await bob.press('Set password', { 'New password': 'a longer one' })
  await bob.sees('Your password is changed')
  await signIn(bob, 'bob', 'a longer one')
  await code()
  await bob.press('Send a new code')
  await bob.press('Continue', { Code: await code() })
  await bob.click('Security')
  await bob.press('Change password', { 'Current password': 'a longer one', 'New password': password })
  await signIn(bob, 'bob')
  await bob.press('Continue', { Code: await code() })

  // Consent says what a tick cannot take away, and it and the chooser have a way to sign out.
  await bob.open(await backstage('link'))
  await bob.press('@bob.test')
  await bob.reach('Authorize')
  assert.equal(await bob.page.getByText('Also allowed by “Post and act as you”').count(), 1)
  await bob.press('Sign out')
  await bob.press('Sign out of @alice.test')

  // A rate limit leaves the form and the way back to the app.
  for (let tries = 0; tries < 3; tries++) await signIn(bob, 'nobody', 'wrong')
  await bob.page.getByText(/Too many wrong passwords.*Try again in \d/).waitFor()
  assert.equal(await bob.field('Handle or email').inputValue(), 'nobody')
  await bob.page.getByText('Cancel and go back').waitFor()
  await bob.open(`${origin}/account/data`)
  await signIn(bob, 'bob')
  await bob.press('Continue', { Code: await code() })
  await bob.press('Delete account…')
  await bob.press('Delete for good', { 'Code from the email': await code(), Password: password })
  await bob.sees('has been deleted')
  await bob.open(`${origin}/account/nothing`)
  await bob.reach('That did not work')

  await withScripts(await phone(origin, { permissions: ['clipboard-read', 'clipboard-write'] }))

  async function withScripts(context) {
    const alice = await tab(context)
    await alice.open(`${origin}/account/`)
    assert.ok(await alice.page.locator('.brand img').evaluate((logo) => logo.naturalWidth > 0))
    for (const colorScheme of ['dark', 'light']) {
      await alice.page.emulateMedia({ colorScheme })
      assert.ok((await alice.page.getByText('Forgot your password?').evaluate(contrast)) >= 4.5)
    }
    await signIn(alice, 'alice')

    // Handles: unchanged, not pointed here, late, and pending.
    await alice.press('Change handle')
    await alice.sees('nothing has changed')
    await alice.press('Change handle', { Handle: 'alice.example.org' })
    await alice.sees('does not point to your account')
    await backstage('point alice.example.org')
    await backstage('wait an hour')
    await alice.press('Change handle')
    await alice.reach('Sign in')
    await alice.press('Sign in', { Password: password })
    await alice.sees('Nothing has changed yet')
    await alice.press('Change handle')
    await alice.sees('changed to @alice.example.org')
    // The directory stays down, or a worker would change the handle between a later page and its reload.
    await backstage('directory fails')
    await alice.press('Change handle', { Handle: 'alicia' })
    await alice.sees('@alicia.test is waiting')
    await alice.reach('Handle')

    // A secret survives and can be copied, and sessions can be told apart and ended together.
    await alice.click('Apps')
    await alice.press('Create app password', { 'Name for a new app password': 'Bot' })
    await alice.reach('Your new app password')
    await alice.button('Copy').click()
    await alice.button('Copied').waitFor()
    const copied = await alice.page.evaluate(() => navigator.clipboard.readText())
    assert.equal(copied, await alice.page.locator('.secret').innerText())
    await alice.click('Done')
    await alice.reach('Sessions')
    await alice.sees('last active')
    await alice.press('Revoke Bot')
    await alice.press('Revoke')
    await alice.press('End all others')
    await alice.press('End all others')
    await alice.lacks('An app with your main password')
  }
}

/** WCAG's contrast between a link and its card. It runs in the page. */
function contrast(link) {
  const luminance = (color) => {
    const [red, green, blue] = color.match(/\d+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
  }
  const ratio = luminance(getComputedStyle(link).color) / luminance(getComputedStyle(link.closest('.card')).backgroundColor)
  return Math.max(ratio, 1 / ratio)
}
