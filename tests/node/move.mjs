// Alice moves in from another host. Her handle is a domain of her own.
import assert from 'node:assert/strict'
import { phone, tab } from './browser.mjs'

export async function move({ origin, password, backstage }) {
  const newPassword = 'a new one for the new host'
  let alice = await tab(await phone(origin))
  // The page of a move at work changes by itself, so it is not the same after a reload.
  const set = async (name, typed) => {
    for (const [label, value] of Object.entries(typed)) await alice.field(label).fill(value)
    await alice.button(name).click()
    await alice.page.waitForURL(/progress\?owner/)
    await alice.page.reload()
  }

  await alice.open(origin)
  await alice.click('Move your account here')
  await alice.reach('Move your account here')
  await alice.press('Continue', { 'Present handle': '@Alice.Own-Domain.net' })
  await alice.reach('Sign in to your present host')
  await alice.sees(`@alice.own-domain.net is kept at ${await backstage('host')}`)
  await alice.press('Sign in there', { 'Present password': 'not this one' })
  await alice.sees('did not accept this password')
  await alice.press('Sign in there', { 'Present password': password })
  await alice.reach('Your account here')
  assert.equal(await alice.field('Handle').inputValue(), 'alice.own-domain.net')
  assert.equal(await alice.field('Email').inputValue(), 'alice@example.com')
  await set('Start copying', { 'New password': newPassword })
  await alice.page.getByText('150 of 300 copied').waitFor()
  await alice.sees('5000 copied')

  // She closes the tab, the server dies, and she comes back on another phone.
  await alice.page.close()
  await backstage('restart')
  alice = await tab(await phone(origin))
  await alice.open(`${origin}/account`)
  await set('Sign in', { 'Handle or email': 'alice.own-domain.net', Password: newPassword })
  await alice.reach('Ready to move')
  await alice.sees('300 of 300 copied')

  await backstage('post')
  await alice.press('Email me the code')
  await alice.press('Move my account', { 'Code from the email': 'AAAAA-AAAAA' })
  await alice.sees('That code is wrong')
  await alice.reach('Ready to move')
  await set('Move my account', { 'Code from the email': await backstage('code') })
  await alice.reach('You have moved')
  await alice.click('Go to your account')
  await alice.sees('alice@example.com')
  await alice.lacks('deactivated')
}
