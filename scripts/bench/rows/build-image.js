import { join } from 'node:path';
import { build } from 'esbuild';
import { copyOperatorExample } from '../../../test/support/operator-example.js';
import { kubeproof } from '../../kubeproof-command.js';

export default async function buildImage() {
  const folder = await copyOperatorExample();
  const bundle = { entryPoints: ['src/main.ts'], outfile: 'build/operator.cjs', platform: 'node', bundle: true };
  await build({ ...bundle, absWorkingDir: folder });
  const program = join(import.meta.dirname, '../programs/build-image.js');
  const figures = JSON.parse((await kubeproof(['exec', '--', process.execPath, program, folder])).stdout);
  const [ours, baseline] = Object.values(figures);
  return { figures, ratio: ours / baseline, met: ours / baseline <= 0.25 };
}
