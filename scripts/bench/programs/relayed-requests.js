// Reads one namespace in turn through the proxy, which KUBECONFIG leads to, and through a TCP relay.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { Agent, get } from 'node:https';
import { text } from 'node:stream/consumers';
import { KubeConfig } from '@kubernetes/client-node';
import { inTurn, timed } from '../sampling.js';

const [direct, relayPort, namespace, results] = process.argv.slice(2);
const path = `/api/v1/namespaces/${namespace}`;

async function readersOf(kubeconfig, server) {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  const options = {};
  await config.applyToHTTPSOptions(options);
  const { ca, cert, key, headers } = options;
  const url = server ?? config.getCurrentCluster().server;
  const [session, agent] = [connect(url, { ca, cert, key }), new Agent({ keepAlive: true, ca, cert, key })];
  const finish = async (status, body) => {
    const answer = await text(body);
    if (status !== 200) throw new Error(`${url} answered ${status}: ${answer}`);
  };
  async function overHttp2() {
    const stream = session.request({ ':path': path, ...headers });
    await finish((await once(stream, 'response'))[0][':status'], stream);
  }
  async function overHttp1() {
    const [answer] = await once(get(url + path, { agent, headers }), 'response');
    await finish(answer.statusCode, answer);
  }
  return [overHttp2, overHttp1].map((read) => () => timed(read));
}

const [ours2, ours1] = await readersOf(process.env.KUBECONFIG);
const [relayed2, relayed1] = await readersOf(direct, `https://127.0.0.1:${relayPort}`);
const figures = await inTurn(1_000, {
  'the proxy, HTTP/2 (ms)': ours2,
  'a TCP relay, HTTP/2 (ms)': relayed2,
  'the proxy, HTTP/1.1 (ms)': ours1,
  'a TCP relay, HTTP/1.1 (ms)': relayed1,
});
writeFileSync(results, JSON.stringify(figures));
// Its open sessions keep it running until the interception ends it.
console.log('measured');
