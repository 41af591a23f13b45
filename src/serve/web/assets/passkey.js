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

for (const form of document.forms) {
  const { passkey, options } = form.dataset
  if (!options || !window.PublicKeyCredential) continue
  form.hidden = false
  form.addEventListener('submit', async (event) => {
    event.preventDefault()
    try {
      form.credential.value = JSON.stringify(await (passkey === 'create' ? create : get)(JSON.parse(options)))
      form.submit()
    } catch {
      form.querySelector('[role=alert]')?.removeAttribute('hidden')
    }
  })
}
