import { join } from 'node:path';
import { execa } from 'execa';
import { kubeproof } from '../../kubeproof-command.js';
import { operatorExample } from '../operator-example.js';

export default async function buildImage() {
  const folder = await operatorExample();
  await execa({ cwd: folder })('npx', [
    'esbuild',
    'src/main.ts',
    '--bundle',
    '--platform=node',
    '--outfile=build/operator.cjs',
  ]);
  const program = join(import.meta.dirname, '../programs/build-image.js');
  const figures = JSON.parse((await kubeproof(['exec', '--', process.execPath, program, folder])).stdout);
  const [ours, baseline] = Object.values(figures);
  return { figures, ratio: ours / baseline, met: ours / baseline <= 0.25 };
}
