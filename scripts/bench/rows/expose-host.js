import { once } from 'node:events';
import { createServer } from 'node:http';
import { fixtureContainer, waitUntilReady } from 'kubeproof';
import { inTurn, median } from '../sampling.js';

// It is sent to the pod as text, so that both directions are timed by the same code, next to the caller.
async function timeCalls(url, keepAlive) {
  const http = await import('node:http');
  const agent = new http.Agent({ keepAlive });
  const times = [];
  for (let call = 0; call < (keepAlive ? 300 : 30); call++) {
    const started = performance.now();
    await new Promise((resolve, reject) =>
      http.get(url, { agent }, (answer) => answer.resume().on('end', resolve)).on('error', reject),
    );
    times.push(performance.now() - started);
  }
  agent.destroy();
  return times;
}

export default async function exposeHost(ns) {
  const server = createServer((_, answer) => answer.end('host'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const containers = [fixtureContainer(await ns.cluster.fixtureImage())];
  await waitUntilReady(
    await ns.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec: { containers } }),
  );
  await ns.exposeHost('host', server.address().port, { port: 80 });
  const { clusterIP } = (await ns.get('Service', 'host').get()).spec;
  const { port } = await ns.portForward('web', 8080);

  const exposed = async (keepAlive) => {
    const url = `http://${clusterIP.includes(':') ? `[${clusterIP}]` : clusterIP}/`;
    const source = `(${timeCalls})('${url}', ${keepAlive}).then((times) => console.log(JSON.stringify(times)))`;
    return median(JSON.parse((await ns.exec('web', ['node', '-e', source])).stdout));
  };
  const forwarded = async (keepAlive) => median(await timeCalls(`http://127.0.0.1:${port}/`, keepAlive));
  const figures = await inTurn(3, {
    'exposeHost, on an open connection (ms)': () => exposed(true),
    'portForward, on an open connection (ms)': () => forwarded(true),
    'exposeHost, on a new connection (ms)': () => exposed(false),
    'portForward, on a new connection (ms)': () => forwarded(false),
  });
  server.close();
  const [kept, keptBaseline, fresh, freshBaseline] = Object.values(figures);
  const ratio = Math.max(kept / keptBaseline, fresh / freshBaseline);
  return { figures, ratio, met: ratio <= 2 };
}
