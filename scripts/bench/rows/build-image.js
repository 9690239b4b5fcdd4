import { join } from 'node:path';
import { installed, run } from '../../../test/package/outside.js';
import { kubeproof } from '../../kubeproof-command.js';

export default async function buildImage() {
  const folder = await installed('operator');
  await run(folder, 'npx', ['esbuild', 'src/main.ts', '--bundle', '--platform=node', '--outfile=build/operator.cjs']);
  const program = join(import.meta.dirname, '../programs/build-image.js');
  const figures = JSON.parse((await kubeproof(['exec', '--', process.execPath, program, folder])).stdout);
  const [ours, baseline] = Object.values(figures);
  return { figures, ratio: ours / baseline, met: ours / baseline <= 0.25 };
}
