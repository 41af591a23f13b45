// @ts-check
// Fills in the code of the check against bots, and holds its form back until then.

const input = /** @type {HTMLInputElement} */ (document.getElementById('bot-code'))
const status = /** @type {HTMLElement} */ (document.getElementById('bot-status'))
const form = /** @type {HTMLFormElement} */ (input.form)
let isWaiting = form.hasAttribute('data-automatic')

form.addEventListener('submit', (event) => {
  if (input.value) return
  event.preventDefault()
  // The guard against double clicks must not take this for a sending.
  event.stopPropagation()
  isWaiting = true
  status.scrollIntoView({ block: 'nearest' })
})

/** @param {string} code Empty when an earlier one has expired. */
function pass(code = '') {
  input.value = code
  status.hidden = code !== ''
  // hCaptcha adds copies of the code to the form.
  for (const copy of form.querySelectorAll('textarea')) copy.disabled = true
  if (code && isWaiting) form.requestSubmit()
}
Object.assign(window, { botCheckPassed: pass })

/** @param {string} puzzle */
async function solve(puzzle) {
  const encoder = new TextEncoder()
  const method = { name: 'PBKDF2', hash: 'SHA-256', salt: encoder.encode(puzzle), iterations: Number(input.dataset.rounds) }
  for (let answer = 0; ; answer++) {
    const key = await crypto.subtle.importKey('raw', encoder.encode(String(answer)), 'PBKDF2', false, ['deriveBits'])
    const start = new DataView(await crypto.subtle.deriveBits(method, key, 32)).getUint32(0)
    if (start % Number(input.dataset.work) === 0) return `${puzzle}.${answer}`
  }
}

if (input.dataset.puzzle) {
  solve(input.dataset.puzzle).then(pass, () => {
    status.textContent = 'This browser cannot solve the puzzle that keeps bots out. Please try another.'
  })
}
