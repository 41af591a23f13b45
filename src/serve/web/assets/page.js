// @ts-check
// What scripts add to every page. The pages work without it.

for (const button of document.querySelectorAll('button[data-copy]')) {
  const source = document.getElementById(button.getAttribute('data-copy') ?? '')
  if (!source || !navigator.clipboard) continue
  button.removeAttribute('hidden')
  button.addEventListener('click', async () => {
    await navigator.clipboard.writeText(source.innerText.trim())
    button.textContent = 'Copied'
  })
}

// The server does a form's work once, but a second click would still cut off an app that is taking its answer.
const DOUBLE_CLICK_MILLISECONDS = 3000
let sent = { form: /** @type {EventTarget | null} */ (null), at: 0 }
addEventListener('submit', (event) => {
  if (sent.form === event.target && event.timeStamp - sent.at < DOUBLE_CLICK_MILLISECONDS) event.preventDefault()
  else sent = { form: event.target, at: event.timeStamp }
})
