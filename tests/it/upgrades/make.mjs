// Fills a host of a released Atoll with every kind of row, and keeps what it stored. README.md says how to run it.
import { execFile, spawn } from 'node:child_process'
import crypto from 'node:crypto'
import { once } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import net from 'node:net'
import os from 'node:os'
import { promisify } from 'node:util'

const [binary, database, out] = process.argv.slice(2)
const HOST = 'pds.example.com'
const ORIGIN = `https://${HOST}`
const PASSWORD = 'correct horse battery staple'
const NOTE = 'com.example.note'
const scratch = fs.mkdtempSync(`${os.tmpdir()}/atoll-fixture-`)
const sha256 = (data) => crypto.createHash('sha256').update(data).digest()
const base64 = (data) => Buffer.from(data).toString('base64url')
const run = async (program, args, env) => (await promisify(execFile)(program, args, { env, maxBuffer: 1e8 })).stdout
const sql = async (statement) => (await run('psql', ['-XAtc', statement, database])).trim()

async function until(attempt) {
  for (let tries = 0; tries < 600; tries++) {
    const value = await Promise.resolve().then(attempt).catch(() => null)
    if (value) return value
    await new Promise((resolve) => setTimeout(resolve, 100))
  }
  throw new Error(`gave up on ${attempt}`)
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return server.address().port
}

async function freePort() {
  const server = net.createServer()
  return listen(server).finally(() => server.close())
}

const serve = (answer) =>
  listen(http.createServer(async (request, reply) => answer(request, Buffer.concat(await request.toArray()), reply)))

async function start(args, env) {
  const child = spawn(binary, args, { env, stdio: ['ignore', 'ignore', 'inherit'] })
  process.on('exit', () => child.kill())
  await until(async () => (await fetch(`http://127.0.0.1:${env.PORT}/xrpc/_health`)).ok)
  return (signal) => (child.kill(signal), once(child, 'exit'))
}

// The neighbours: another host that is also the PLC directory, a bucket and a mail server. Each can be made to fail.

let failing = false
const common = { PATH: process.env.PATH, ATOLL_THREADS: '1', ATOLL_LOG_LEVEL: 'error' }
const otherPort = await freePort()
const other = `http://127.0.0.1:${otherPort}`
const stopOther = await start(['dev', '--data-dir', `${scratch}/other`], { ...common, PORT: otherPort })
const plcPort = await serve(async ({ method, url }, body, reply) => {
  if (failing && method === 'POST') return reply.writeHead(500).end()
  const headers = { 'content-type': 'application/json' }
  const answer = await fetch(other + url, { method, headers, body: body.length ? body : undefined })
  reply.writeHead(answer.status, headers).end(await answer.text())
})

const bucket = new Map()
const s3Port = await serve(({ method, url }, body, reply) => {
  const key = url.split('?')[0]
  if (method === 'PUT') return failing || (bucket.set(key, body), reply.end())
  reply.writeHead(bucket.has(key) ? 200 : 404, { 'content-length': bucket.get(key)?.length ?? 0 }).end(bucket.get(key))
})

const inbox = []
const smtpPort = await listen(
  net.createServer((socket) => {
    let text = ''
    socket.on('error', () => {}).write(failing ? '421 later\r\n' : '220 ready\r\n')
    socket.on('data', (data) => {
      if (!text && !/^DATA/.test(data)) return socket.write('250 ok\r\n')
      if (!text) socket.write('354 go on\r\n')
      if ((text += data).endsWith('\r\n.\r\n')) inbox.push(text), (text = ''), socket.write('250 ok\r\n')
    })
  }),
)

// The host, with the keys of the test harness.

const key = (byte) => Buffer.alloc(32, byte).toString('base64')
const env = {
  ...common,
  PORT: await freePort(),
  DATABASE_URL: database,
  ATOLL_PUBLIC_URL: ORIGIN,
  ATOLL_PDS_DID: `did:web:${HOST}`,
  ATOLL_AVAILABLE_USER_DOMAINS: `.${HOST}`,
  ATOLL_LISTEN_IP: '127.0.0.1',
  ATOLL_DATA_DIRECTORY: `${scratch}/data`,
  ATOLL_SHUTDOWN_DELAY_SECONDS: '0',
  ATOLL_KEY_ENCRYPTION_KEY: key(1),
  ATOLL_SESSION_SIGNING_KEY: key(2),
  ATOLL_OAUTH_NONCE_SECRET: key(3),
  SECRET_KEY_BASE: key(4),
  ATOLL_ADMIN_PASSWORD: key(5),
  ATOLL_SIGNUP_ENABLED: 'true',
  ATOLL_INVITE_CODE_REQUIRED: 'true',
  ATOLL_OUTBOUND_LOOPBACK: 'true',
  ATOLL_OUTBOUND_PUBLIC: 'false',
  ATOLL_RATE_LIMIT_BACKEND: 'postgres',
  ATOLL_LOGIN_RATE_LIMIT: '100',
  ATOLL_PLC_DIRECTORY_URL: `http://localhost:${plcPort}`,
  ATOLL_EMAIL_SMTP_URL: `smtp://127.0.0.1:${smtpPort}`,
  ATOLL_EMAIL_FROM_ADDRESS: 'pds@example.com',
  ATOLL_S3_ENDPOINT: `http://127.0.0.1:${s3Port}`,
  ATOLL_S3_BUCKET: 'bucket',
  ATOLL_S3_ACCESS_KEY_ID: 'key',
  ATOLL_S3_SECRET_ACCESS_KEY: 'secret',
}
const cli = async (...args) => JSON.parse(await run(binary, args, env))
const send = (path, { headers, base = `http://127.0.0.1:${env.PORT}`, ...options } = {}) =>
  fetch(base + path, { redirect: 'manual', headers: { 'x-forwarded-proto': 'https', ...headers }, ...options })

/** A query if `method` has a query string. `who` is a session, or else an `authorization` header. */
async function call(who, method, input, base) {
  const bytes = Buffer.isBuffer(input)
  const type = method.endsWith('importRepo') ? 'application/vnd.ipld.car' : `application/${bytes ? 'octet-stream' : 'json'}`
  const authorization = who?.accessJwt ? `Bearer ${who.accessJwt}` : who
  const answer = await send(`/xrpc/${method.startsWith('app.') ? '' : 'com.atproto.'}${method}`, {
    base,
    method: method.includes('?') ? 'GET' : 'POST',
    headers: { ...(who && { authorization }), ...(input && { 'content-type': type }) },
    body: bytes ? input : JSON.stringify(input),
  })
  const body = Buffer.from(await answer.arrayBuffer())
  if (!answer.ok) throw new Error(`${method}: ${answer.status} ${body}`)
  return answer.headers.get('content-type')?.includes('json') ? JSON.parse(body) : body
}

async function mailed(...request) {
  const before = inbox.length
  await call(...request)
  return until(() => inbox[before].match(/\s([A-Z0-9]{5}-[A-Z0-9]{5})\s/)[1])
}

fs.mkdirSync(env.ATOLL_DATA_DIRECTORY)
await cli('migrate')
let stop = await start(['serve'], env)
const admin = `Basic ${btoa(`admin:${env.ATOLL_ADMIN_PASSWORD}`)}`
const facts = { accounts: {}, blobs: {} }

// Accounts of each status, invites, sessions and mailed codes.

facts.invite = (await call(admin, 'server.createInviteCode', { useCount: 20 })).code
const details = (name) => ({ handle: `${name}.${HOST}`, email: `${name}@example.com`, password: PASSWORD, inviteCode: facts.invite })
for (const name of ['alice', 'guarded', 'renamed', 'asleep', 'banned', 'gone']) {
  facts.accounts[name] = await call(null, 'server.createAccount', details(name))
}
const { alice, guarded, renamed, asleep, banned, gone } = facts.accounts
const put = (who, rkey, fields, base) =>
  call(who, 'repo.putRecord', { repo: who.did, collection: NOTE, rkey, record: { $type: NOTE, text: rkey, ...fields } }, base)
const upload = async (who, text, base) => (await call(who, 'repo.uploadBlob', Buffer.from(text), base)).blob
const publish = async (who, name, base) => put(who, name, { files: [(facts.blobs[name] = await upload(who, name, base))] }, base)
const signIn = (identifier, password, more) => call(null, 'server.createSession', { identifier, password, ...more })
const takeDown = (subject) => call(admin, 'admin.updateSubjectStatus', { subject, takedown: { applied: true, ref: 'case 7' } })

facts.ownInvite = (await call(admin, 'server.createInviteCode', { useCount: 1, forAccount: alice.did })).code
facts.disabledInvite = (await call(admin, 'server.createInviteCode', { useCount: 1 })).code
await call(admin, 'admin.disableInviteCodes', { codes: [facts.disabledInvite] })
await call(admin, 'admin.disableAccountInvites', { account: renamed.did, note: 'too many' })
await call(alice, 'server.confirmEmail', { email: 'alice@example.com', token: await mailed(alice, 'server.requestEmailConfirmation') })
await call(guarded, 'server.confirmEmail', { email: 'guarded@example.com', token: await mailed(guarded, 'server.requestEmailConfirmation') })
facts.resetCode = await mailed(null, 'server.requestPasswordReset', { email: 'asleep@example.com' })
facts.appPasswords = []
for (const privileged of [false, true]) {
  const { password } = await call(alice, 'server.createAppPassword', { name: privileged ? 'chat' : 'bot', privileged })
  facts.appPasswords.push({ password, session: await signIn(alice.did, password) })
}
Object.assign(alice, await call(`Bearer ${alice.refreshJwt}`, 'server.refreshSession'))
facts.preferences = [
  { $type: 'app.bsky.actor.defs#adultContentPref', enabled: true },
  { $type: 'app.bsky.actor.defs#personalDetailsPref', birthDate: '1990-01-01T00:00:00.000Z' },
]
await call(alice, 'app.bsky.actor.putPreferences', { preferences: facts.preferences })
facts.reserved = { did: 'did:web:later.example.com' }
facts.reserved.key = (await call(null, 'server.reserveSigningKey', facts.reserved)).signingKey

// Records, history, blobs in each backend, and takedowns.

const follow = { $type: 'app.bsky.graph.follow', subject: guarded.did, createdAt: '2025-01-01T00:00:00.000Z' }
await call(alice, 'repo.createRecord', { repo: alice.did, collection: follow.$type, record: follow })
facts.earlyRev = (await put(alice, 'edited', { text: 'first draft' })).commit.rev
await put(alice, 'edited', { text: 'naïve \u0000 🐚' })
const create = (n) => ({ $type: 'com.atproto.repo.applyWrites#create', collection: NOTE, rkey: `n${n}`, value: { $type: NOTE, text: `n${n}` } })
await call(alice, 'repo.applyWrites', { repo: alice.did, writes: [...Array(12).keys()].map(create) })
await publish(alice, 'deleted')
await call(alice, 'repo.deleteRecord', { repo: alice.did, collection: NOTE, rkey: 'deleted' })
facts.blobs.staged = await upload(alice, 'staged')
const hidden = await publish(alice, 'hidden')
await takeDown({ $type: 'com.atproto.repo.strongRef', uri: hidden.uri, cid: hidden.cid })
await takeDown({ $type: 'com.atproto.admin.defs#repoBlobRef', did: alice.did, cid: facts.blobs.hidden.ref.$link })
await stop()
stop = await start(['serve'], { ...env, ATOLL_IDENTITY_REFRESH_ENABLED: 'true', ATOLL_WORKER_START_DELAY_SECONDS: '0' })
await until(() => sql('SELECT 1 FROM identity_leases WHERE token IS NULL'))
for (const backend of ['postgres', 'disk', 's3']) {
  await stop()
  stop = await start(['serve'], Object.assign(env, { ATOLL_BLOB_STORAGE: backend }))
  await publish(alice, backend)
}
for (const who of [asleep, banned, gone]) await put(who, 'only')
await call(asleep, 'server.deactivateAccount', { deleteAfter: '2100-01-01T00:00:00.000Z' })
await takeDown({ $type: 'com.atproto.admin.defs#repoRef', did: banned.did })
Object.assign(banned, await signIn(banned.did, PASSWORD, { allowTakendown: true }))
await cli('accounts', 'delete', gone.did, '--yes')

// An account that is moving in, and still lacks its blob.

const before = await call(null, 'server.createAccount', { ...details('mover'), handle: 'mover.test', inviteCode: undefined }, other)
await publish(before, 'missing', other)
const { token } = await call(before, `server.getServiceAuth?aud=did:web:${HOST}&lxm=com.atproto.server.createAccount`, undefined, other)
facts.accounts.mover = await call(`Bearer ${token}`, 'server.createAccount', { ...details('mover'), did: before.did })
await call(facts.accounts.mover, 'repo.importRepo', await call(null, `sync.getRepo?did=${before.did}`, undefined, other))

// Browsers, second factors and OAuth.

class Browser {
  cookies = {}

  async open(path, body) {
    const cookie = Object.entries(this.cookies).map((pair) => pair.join('=')).join('; ')
    const answer = await send(path, { method: body ? 'POST' : 'GET', body, headers: { cookie } })
    for (const line of answer.headers.getSetCookie()) this.cookies[line.split('=')[0]] = line.match(/=([^;]*)/)[1]
    ;[this.page, this.location] = [await answer.text(), answer.headers.get('location')]
    if (answer.status >= 400) throw new Error(`${path}: ${answer.status} ${this.page}`)
    if (this.location?.startsWith('/')) await this.open(this.location)
  }

  form(path) {
    const html = this.page.split('<form').find((form) => form.match(/^[^>]* action="([^"?]*)/)?.[1] === path).split('</form>')[0]
    const read = (tag, name) => tag.match(` ${name}="([^"]*)"`)?.[1].replaceAll('&#34;', '"').replaceAll('&#38;', '&')
    const fields = html.split('<').map((tag) => [read(tag, 'name'), read(tag, 'value')]).filter((pair) => pair.every(Boolean))
    return { action: read(html, 'action'), options: JSON.parse(read(html, 'data-options') ?? null), fields }
  }

  submit(path, typed = {}) {
    const { action, fields } = this.form(path)
    return this.open(action, new URLSearchParams([...fields.filter(([name]) => !(name in typed)), ...Object.entries(typed)]))
  }

  secrets() {
    return this.page.replace(/<\/?li>/g, ' ').match(/class="secret">([^<]*)/)[1].trim().split(/\s+/)
  }

  static async of(who) {
    const browser = new Browser()
    await browser.open('/account')
    await browser.submit('/account/login', { username: who.handle, password: PASSWORD })
    return browser
  }
}

function newKey() {
  const { privateKey, publicKey } = crypto.generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const pkcs8 = base64(privateKey.export({ type: 'pkcs8', format: 'der' }))
  return { privateKey, pkcs8, jwk: publicKey.export({ format: 'jwk' }) }
}

function totp(secret) {
  const bits = [...secret].map((letter) => 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'.indexOf(letter).toString(2).padStart(5, '0'))
  const bytes = Buffer.from(bits.join('').match(/.{8}/g).map((byte) => parseInt(byte, 2)))
  const step = Buffer.from(Math.floor(Date.now() / 30_000).toString(16).padStart(16, '0'), 'hex')
  const mac = crypto.createHmac('sha1', bytes).update(step).digest()
  return String((mac.readUInt32BE(mac[19] & 15) & 0x7fffffff) % 1e6).padStart(6, '0')
}

const guard = await Browser.of(guarded)
await guard.open('/account/security')
await guard.submit('/account/totp/begin')
facts.totp = guard.secrets().join('')
await guard.submit('/account/totp/confirm', { code: totp(facts.totp) })
facts.recoveryCodes = guard.secrets()
await call(guarded, 'server.updateEmail', { email: 'guarded@example.com', emailAuthFactor: true })

await guard.open('/account/security')
const [passkey, id, { options }] = [newKey(), crypto.randomBytes(16), guard.form('/account/passkeys/add')]
const hex = (text) => Buffer.from(text, 'hex')
const [x, y] = [passkey.jwk.x, passkey.jwk.y].map((part) => Buffer.from(part, 'base64url'))
// Flags for a verified user and a new credential, a zero counter and AAGUID, the credential's id, and its COSE key.
const authData = Buffer.concat([sha256(HOST), hex('45'), Buffer.alloc(20), hex('0010'), id, hex('a5010203262001215820'), x, hex('225820'), y])
// The CBOR of { fmt: 'none', attStmt: {}, authData }.
const attestation = Buffer.concat([hex('a363666d74646e6f6e656761747453746d74a068617574684461746158'), Buffer.of(authData.length), authData])
const credential = JSON.stringify({
  attestationObject: base64(attestation),
  clientDataJSON: base64(JSON.stringify({ type: 'webauthn.create', challenge: options.challenge, origin: ORIGIN, crossOrigin: false })),
  clientExtensionResults: {},
  transports: ['internal'],
})
await guard.submit('/account/passkeys/add', { name: 'Laptop', credential })
facts.passkey = { id: base64(id), userHandle: options.user.id, pkcs8: passkey.pkcs8 }

const [browser, dpop] = [await Browser.of(alice), newKey()]
const client = { redirect_uri: 'http://127.0.0.1:9/callback', scope: 'atproto transition:generic' }
client.client_id = `http://localhost?${new URLSearchParams(client)}`
let nonce

async function oauth(path, fields) {
  const claims = { jti: crypto.randomUUID(), htm: 'POST', htu: ORIGIN + path, iat: Math.floor(Date.now() / 1000), nonce }
  const signed = [{ alg: 'ES256', typ: 'dpop+jwt', jwk: dpop.jwk }, claims].map((part) => base64(JSON.stringify(part))).join('.')
  const signature = crypto.sign('sha256', Buffer.from(signed), { key: dpop.privateKey, dsaEncoding: 'ieee-p1363' })
  const body = new URLSearchParams({ ...client, ...fields })
  const answer = await send(path, { method: 'POST', body, headers: { dpop: `${signed}.${base64(signature)}` } })
  const reply = await answer.json()
  nonce = answer.headers.get('dpop-nonce')
  if (reply.error === 'use_dpop_nonce') return oauth(path, fields)
  if (!answer.ok) throw new Error(`${path}: ${JSON.stringify(reply)}`)
  return reply
}

async function authorize() {
  const verifier = base64(crypto.randomBytes(32))
  const request = { response_type: 'code', state: 'state', code_challenge: base64(sha256(verifier)), code_challenge_method: 'S256' }
  const { request_uri } = await oauth('/oauth/par', request)
  await browser.open(`/oauth/authorize?${new URLSearchParams({ client_id: client.client_id, request_uri })}`)
  await browser.submit('/oauth/consent')
  return { grant_type: 'authorization_code', code: new URL(browser.location).searchParams.get('code'), code_verifier: verifier }
}

facts.oauth = { pkcs8: dpop.pkcs8, tokens: await oauth('/oauth/token', await authorize()), approved: await authorize() }
facts.cookies = browser.cookies
await call(alice, 'identity.refreshIdentity', { identifier: alice.did })

// Work that is under way when the host is killed: a sign-up, a change of handle, a mail and an upload.

failing = true
const mustFail = (request) => request.then(() => Promise.reject(new Error('it succeeded')), () => {})
await mustFail(call(null, 'server.createAccount', details('pending')))
await mustFail(call(renamed, 'identity.updateHandle', { handle: `newname.${HOST}` }))
await call(renamed, 'server.requestEmailConfirmation')
upload(alice, 'interrupted').catch(() => {})
await until(() => sql('SELECT 1 FROM blob_leases'))
await stop('SIGKILL')
// The manual's step for a disk snapshot. The next connection moves the sequence, and leaves announcements owed.
await sql("UPDATE firehose SET lineage = ''")

await cli('backup', 'create', `${out}/backup`)
const dump = await run('pg_dump', ['--inserts', '--no-owner', '--no-privileges', '--no-comments', database])
// Lines for psql alone are left out, so that any client can load the rest.
fs.writeFileSync(`${out}/database.sql`, dump.replace(/^\\(un)?restrict .*\n/gm, ''))
fs.cpSync(`${env.ATOLL_DATA_DIRECTORY}/blobs`, `${out}/data/blobs`, { recursive: true })
for (const [name, bytes] of bucket) {
  fs.mkdirSync(out + name.replace(/[^/]*$/, ''), { recursive: true })
  fs.writeFileSync(out + name, bytes)
}
facts.directory = {}
for (const [name, { did, handle, accessJwt, refreshJwt }] of Object.entries(facts.accounts)) {
  facts.accounts[name] = { did, handle, accessJwt, refreshJwt }
  facts.directory[did] = await (await fetch(`${other}/${did}/log`)).json()
}
facts.madeAt = new Date()
fs.writeFileSync(`${out}/facts.json`, `${JSON.stringify(facts, null, 1)}\n`)
await stopOther()
fs.rmSync(scratch, { recursive: true })
process.exit()
