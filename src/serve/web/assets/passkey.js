// @ts-check
// Runs a passkey ceremony for each form with `data-passkey`, and posts the result as its `credential` field.

/** @param {string} text */
const decode = (text) => Uint8Array.from(atob(text.replaceAll('-', '+').replaceAll('_', '/')), (c) => c.charCodeAt(0))

/** @param {ArrayBuffer} bytes */
const encode = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '')

/**
 * @param {any} options WebAuthn's JSON form of the options
 * @returns {Promise<object>}
 */
async function create(options) {
  const publicKey = {
    ...options,
    challenge: decode(options.challenge),
    user: { ...options.user, id: decode(options.user.id) },
    excludeCredentials: options.excludeCredentials.map((/** @type {any} */ held) => ({ ...held, id: decode(held.id) })),
  }
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.create({ publicKey }))
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response)
  return {
    attestationObject: encode(response.attestationObject),
    clientDataJSON: encode(response.clientDataJSON),
    clientExtensionResults: {},
    transports: response.getTransports().filter((name) => ['ble', 'hybrid', 'internal', 'nfc', 'usb'].includes(name)),
  }
}

/**
 * @param {any} options WebAuthn's JSON form of the options
 * @returns {Promise<object>}
 */
async function get(options) {
  const publicKey = { ...options, challenge: decode(options.challenge) }
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.get({ publicKey }))
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response)
  return {
    id: credential.id,
    authenticatorData: encode(response.authenticatorData),
    clientDataJSON: encode(response.clientDataJSON),
    clientExtensionResults: {},
    signature: encode(response.signature),
    userHandle: response.userHandle && encode(response.userHandle),
  }
}

/**
 * Fills in the form's answer. If the server will not begin, the form goes without one, and the page then says why.
 * @param {HTMLFormElement} form
 * @param {string} source where to ask for a ceremony
 */
async function answer(form, source) {
  const url = new URL(source, location.href)
  url.searchParams.set('name', String(new FormData(form).get('name') ?? ''))
  const reply = await fetch(url, { redirect: 'manual' })
  if (!reply.ok) return
  const { options, state } = await reply.json()
  form.credential.value = JSON.stringify(await (form.dataset.passkey === 'create' ? create : get)(options))
  form.ceremony.value = state
}

for (const form of document.forms) {
  const source = form.dataset.options
  if (!source || !window.PublicKeyCredential) continue
  form.hidden = false
  let isBusy = false
  form.addEventListener('submit', async (event) => {
    event.preventDefault()
    if (isBusy) return
    isBusy = true
    try {
      await answer(form, source)
      form.submit()
    } catch {
      form.querySelector('[role=alert]')?.removeAttribute('hidden')
      isBusy = false
    }
  })
}
