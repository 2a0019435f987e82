// Preloaded into the reference server, which would listen on every interface and not tell which port it got.
import { Server } from 'node:http'

const listen = Reflect.get(Server.prototype, 'listen')
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), '127.0.0.1', () => console.log(`port=${this.address().port}.`))
}
