// @ts-check
// Makes a P-256 key pair. The private half goes into no field, so no form can send it.

const BASE58 = '123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz'
// The multicodec prefixes of the two halves.
const PUBLIC = [0x80, 0x24]
const PRIVATE = [0x86, 0x26]

const element = (/** @type {string} */ id) => /** @type {HTMLInputElement & HTMLAnchorElement} */ (document.getElementById(id))
const bytes = (base64url = '') => [...atob(base64url.replaceAll('-', '+').replaceAll('_', '/'))].map((it) => it.charCodeAt(0))

/** @param {number[]} prefixed It never starts with a zero, which base 58 would have to spell out. */
function multibase(prefixed) {
  let text = ''
  for (let rest = prefixed.reduce((sum, byte) => sum * 256n + BigInt(byte), 0n); rest > 0n; rest /= 58n) {
    text = BASE58[Number(rest % 58n)] + text
  }
  return `z${text}`
}

const make = element('make-key')
make.hidden = !crypto.subtle
make.addEventListener('click', async () => {
  // A second click must not replace a key that is being saved.
  make.hidden = true
  const pair = await crypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, true, ['sign'])
  const { x, y, d } = await crypto.subtle.exportKey('jwk', pair.privateKey)
  const publicKey = `did:key:${multibase([...PUBLIC, 2 + (bytes(y)[31] & 1), ...bytes(x)])}`
  const privateKey = multibase([...PRIVATE, ...bytes(d)])
  const file = [
    `Recovery key for ${make.form?.dataset.did}`,
    'Whoever has this file can take the account. Keep it offline.',
    '',
    `Public key: ${publicKey}`,
    `Private key (P-256, multibase): ${privateKey}`,
    `Private key (P-256, hex): ${bytes(d).map((byte) => byte.toString(16).padStart(2, '0')).join('')}`,
    '',
  ]
  element('key').value = publicKey
  element('private-key').textContent = privateKey
  element('save-key').href = URL.createObjectURL(new Blob([file.join('\n')], { type: 'text/plain' }))
  element('save-key').download = `recovery-key-${publicKey.slice(-6)}.txt`
  element('key-saved').required = true
  element('made-key').hidden = false
})
