// @ts-check
// The reference PDS as one process on loopback, configured by its own PDS_* variables.
import { PDS, envToCfg, envToSecrets, readEnv } from '@atproto/pds'

const variables = readEnv()
const server = await PDS.create(envToCfg(variables), envToSecrets(variables))

// Left alone, it would listen on every interface.
const listenAnywhere = server.app.listen
server.app.listen = (/** @type {number} */ port) => listenAnywhere.call(server.app, port, '127.0.0.1')

await server.start()
process.once('SIGTERM', async () => {
  await server.destroy()
  process.exit()
})
