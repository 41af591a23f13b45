// Support, a moderator and an owner each do their work in the console, on a phone.
import assert from 'node:assert/strict'
import { phone, tab } from './browser.mjs'

export async function consoleWork({ origin, password, backstage }) {
  /** Signs in with an authenticator, or else adds a passkey and signs in with that. */
  async function enter(handle, withPasskey = false) {
    const context = await phone(origin)
    const staffer = await tab(context)
    const { page, open, press, reach, click } = staffer
    await open(`${origin}/admin`)
    await page.locator('#username').fill(handle)
    await press('Sign in', { Password: password })
    if (withPasskey) {
      const devtools = await context.newCDPSession(page)
      await devtools.send('WebAuthn.enable')
      const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true }
      await devtools.send('WebAuthn.addVirtualAuthenticator', { options: { protocol: 'ctap2', transport: 'internal', ...abilities } })
      await reach('The console is shut')
      await click('Add one')
      await press('Add a passkey', { 'Name for a new passkey': 'Phone' })
      await open(`${origin}/admin`)
      await click('Sign in')
      await staffer.button('Use a passkey').click()
    } else {
      await page.locator('#code').fill(await backstage(`code ${handle}`))
      // The overview may change between two loads.
      await staffer.button('Continue').click()
    }
    await reach('Overview')
    return {
      ...staffer,
      go: async (link, heading = link) => (await click(link), reach(heading)),
      unfold: (summary) => page.getByText(summary, { exact: true }).click(),
      async confirm(button, question, yes = button.replace('…', '')) {
        await press(button)
        await staffer.sees(question)
        await press(yes)
      },
      async account(name) {
        await open(`${origin}/admin/accounts?q=${name}`)
        await click(`@${name}`)
        await reach(`@${name}`)
      },
      /** Sends a form that the page does not offer. */
      async isRefused(path, fields = {}) {
        assert.equal(await page.locator(`[action^="${path}"], [formaction^="${path}"]`).count(), 0, path)
        const csrf = await page.locator('[name=csrf]').first().inputValue()
        const query = new URL(page.url()).searchParams
        query.delete('result')
        const answer = await context.request.post(`${origin}${path}?${query}`, { form: { csrf, ...fields } })
        assert.equal(answer.status(), 403, path)
      },
    }
  }

  const support = await enter('sam.test')
  await support.go('Month', 'Overview')
  await support.account('spam1.test')
  await support.sees('<img src=x onerror=alert(1)> Buy now')
  assert.deepEqual(await support.page.locator('.tree li').allInnerTexts(), ['@host.test', '@spam1.test'])
  const image = support.page.locator('.veil img')
  const blur = () => image.evaluate((it) => getComputedStyle(it).filter)
  assert.match(await blur(), /blur/)
  await support.unfold('Tap to show')
  assert.equal(await blur(), 'none')
  await image.evaluate((it) => it.decode())
  await support.button('Resend confirmation').click()
  await support.page.getByText('A new code is on its way').waitFor()
  await support.isRefused('/admin/account/takedown')
  await support.go('Invites')
  await support.press('Make codes', { Codes: '2' })
  const codes = await support.page.locator('.secret li').allInnerTexts()
  assert.equal(codes.length, 2)
  await support.go('Done', 'Invites')
  await support.isRefused('/admin/invites/disable', { item: codes[0] })

  const moderator = await enter('maya.test', true)
  await moderator.go('Accounts')
  await moderator.press('Search', { 'Handle, email or DID': 'nobody' })
  await moderator.sees('No account matches.')
  await moderator.press('Search', { 'Handle, email or DID': 'spam' })
  await moderator.field('Act on').selectOption('all')
  await moderator.field('Reason for a takedown').fill('<b>Wave</b>')
  await moderator.confirm('Take down…', 'Take down 2 accounts (@spam1.test, @spam2.test)?')
  await moderator.reach('Recent bulk takedowns')
  await moderator.sees('<b>Wave</b>')
  assert.equal(await backstage('status spam2.test'), 'takendown')
  await moderator.isRefused('/admin/accounts/delete', { item: 'all', confirmed: 'twice' })
  await moderator.confirm('Undo number 1', 'Restore 2 accounts', 'Restore')
  await moderator.field('Act on').selectOption('all')
  await moderator.confirm('Take down…', 'Left alone: 3 staff.')
  await moderator.sees('This is everyone on the server.')
  await moderator.click('Cancel')
  assert.equal(await backstage('status spam2.test'), 'active')
  await moderator.account('spam1.test')
  await moderator.press(await moderator.page.locator('.record button').getAttribute('aria-label'))
  await moderator.sees('The record is taken down.')
  await moderator.go('image/png', 'This blob')
  await moderator.press('Block', { Note: 'Case 12' })
  await moderator.isRefused('/admin/blobs/purge')
  await moderator.go('Sign-up')
  await moderator.press('Block', { What: 'not a domain' })
  await moderator.sees('A mail domain is what follows the @')
  await moderator.press('Block', { What: 'spam.example' })
  await moderator.press('Unblock spam.example')
  await moderator.isRefused('/admin/signup/mode', { mode: 'closed' })
  await moderator.go('Invites')
  await moderator.confirm(`Disable ${codes[0]}`, 'cannot be undone', 'Disable')
  await moderator.account('olive.test')
  await moderator.isRefused('/admin/account/takedown')
  await moderator.go('Staff')
  await moderator.isRefused('/admin/staff/grant', { account: 'maya.test', role: 'owner' })

  const owner = await enter('olive.test')
  await owner.go('Sign-up')
  await owner.field('Admit').selectOption('closed')
  await owner.press('Save')
  await owner.sees('Who can open an account now: nobody.')
  await owner.go('Limits')
  await owner.press('Set limit', { For: 'host.test', Value: '2GiB' })
  await owner.reach('Limits')
  await owner.sees('ATOLL_REPO_MAX_ACCOUNT_BYTES = 2 GiB')
  await owner.press('Clear host.test')
  await owner.go('Blobs')
  await owner.go(await owner.page.locator('.rows a').innerText(), 'This blob')
  await owner.confirm('Purge', 'for good')
  await owner.sees('No account has it.')
  await owner.account('host.test')
  const more = () => owner.unfold('Change, lock, export or delete')
  await more()
  await owner.reach('Actions')
  const [download] = await Promise.all([owner.page.waitForEvent('download'), owner.unfold('Export as zip')])
  assert.deepEqual([download.suggestedFilename(), await download.failure()], ['host.test.zip', null])
  await owner.confirm('Lock', 'stop working')
  await more()
  await owner.press('Change email', { 'New email address': 'found@example.com' })
  await more()
  await owner.press('Change handle', { 'New handle': 'found' })
  await owner.reach('@found.test')
  await owner.go('Accounts')
  await owner.field('Tick spam2.test').check()
  await owner.confirm('Delete…', 'Delete 1 account (@spam2.test)?')
  await owner.sees('Deleted 1 account.')
  await owner.go('Staff')
  await owner.press('Give role', { Account: 'found.test' })
  await owner.confirm('Remove sam.test', 'Take the role of @sam.test away?', 'Remove')
  assert.equal((await support.page.reload()).status(), 403)
  await owner.go('Log', 'Audit log')
  await owner.unfold('Filters')
  await owner.press('Search', { Person: 'maya.test', Action: 'block' })
  assert.deepEqual(await owner.page.locator('.rows strong').allInnerTexts(), ['signup.block', 'blobs.block'])
}
