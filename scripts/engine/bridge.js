// bridge.js NETWORK PORT: listens on this network's loopback, and leads each connection to the same port on the loopback
// of the network namespace NETWORK, until its standard input closes. A socket keeps its network when it is handed to a
// process in another one, so a copy of this program that has entered NETWORK gets each connection and makes the other half.
import { spawn } from 'node:child_process';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [network, port] = process.argv.slice(2);

if (process.send) {
  process.on('disconnect', () => process.exit());
  process.on('message', (_, outer) => {
    if (outer) pipeline(outer, connect({ host: '127.0.0.1', port, noDelay: true }), outer, () => {});
  });
} else {
  const argv = [`--net=${network}`, '--', process.execPath, import.meta.filename, network, port];
  const inside = spawn('nsenter', argv, { stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
  inside.on('exit', () => process.exit());
  createServer({ pauseOnConnect: true, noDelay: true }, (socket) => inside.send('connection', socket))
    .on('error', ({ message }) => process.stdout.write(message, () => process.exit()))
    .listen(Number(port), '127.0.0.1');
  process.stdin.on('close', () => process.exit()).resume();
}
