// @ts-check
// Signs up and posts with the official client, and prints what the official firehose consumer verified.
// usage: node official.mjs URL    (of an `atoll dev`, which is its own PLC directory)
import { AtpAgent } from '@atproto/api'
import { IdResolver } from '@atproto/identity'
import { Firehose } from '@atproto/sync'

const service = process.argv[2]
const collection = 'app.bsky.feed.post'

const agent = new AtpAgent({ service })
await agent.createAccount({ handle: 'alice.test', email: 'alice@example.com', password: 'correct horse battery' })
const first = await agent.post({ text: 'first' })
const second = await agent.post({ text: 'second' })
const record = { $type: collection, text: 'second, edited', createdAt: new Date().toISOString() }
const rkey = second.uri.slice(second.uri.lastIndexOf('/') + 1)
await agent.com.atproto.repo.putRecord({ repo: agent.assertDid, collection, rkey, record })

/** @type {{ account: string[], posts: string[] }} */
const seen = { account: [], posts: [] }
const firehose = new Firehose({
  service: service.replace('http', 'ws'),
  // The default fetch is for public HTTPS hosts, and this directory is on localhost.
  idResolver: new IdResolver({ plcUrl: service, fetch }),
  // Commits are verified. A `.test` handle is in no DNS, so it is read from the DID document.
  unauthenticatedHandles: true,
  getCursor: () => 0,
  onError(error) {
    console.error(error)
    process.exit(1)
  },
  async handleEvent(event) {
    if (event.event === 'identity') seen.account.push(`identity ${event.didDocument?.alsoKnownAs?.[0].slice(5)}`)
    else if (event.event === 'account') seen.account.push(`account ${event.active ? 'active' : event.status}`)
    else if (event.event === 'sync') seen.account.push('sync')
    else seen.posts.push(event.event === 'delete' ? 'delete' : `${event.event} ${event.record.text}`)

    // Replay ends with the update, so the deletion arrives live.
    if (event.event === 'update') await agent.deletePost(first.uri)
    if (event.event === 'delete') process.stdout.write(JSON.stringify(seen), () => process.exit())
  },
})
await firehose.start()
