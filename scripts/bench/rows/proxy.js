import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { intercept } from 'kubeproof/races';

// Both the relay and the proxy run here, and the client in a process of its own, as a controller does.
export default async function proxy({ cluster, name }) {
  const { hostname, port } = new URL(cluster.client.kubeConfig.getCurrentCluster().server);
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: hostname.replace(/[[\]]/g, ''), port, noDelay: true });
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const folder = await mkdtemp(join(tmpdir(), 'kubeproof-bench-'));
  const results = join(folder, 'figures.json');
  const program = join(import.meta.dirname, '../programs/relayed-requests.js');
  const command = [process.execPath, program, cluster.kubeconfigPath, `${relay.address().port}`, name, results];
  try {
    await (await intercept(cluster, { command, ready: 'measured' }, { timeout: 120_000 })).close();
    const figures = JSON.parse(await readFile(results, 'utf8'));
    const [ours2, relayed2, ours1, relayed1] = Object.values(figures);
    const added = Math.max(ours2 - relayed2, ours1 - relayed1);
    const ratio = Math.max(ours2 / relayed2, ours1 / relayed1);
    return { figures: { ...figures, 'the most that the proxy adds (ms)': added }, ratio, met: added <= 1 };
  } finally {
    relay.close();
    await rm(folder, { recursive: true });
  }
}
