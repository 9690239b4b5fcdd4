// Times both ways of getting an image that has not changed onto the nodes. Its argument is the build's folder.
import { execa } from 'execa';
import { startCluster } from 'kubeproof';
import { inTurn, timed } from '../sampling.js';

const [folder, name, BASE] = [process.argv[2], 'kubeproof-bench/operator:dev', process.env.KUBEPROOF_BASE_IMAGE];
const cluster = await startCluster();

const ours = () => cluster.buildImage(folder, { name, args: { BASE } });
const dockerBuild = () => execa('docker', ['build', '--build-arg', `BASE=${BASE}`, '--tag', name, folder]);
async function byHand() {
  await dockerBuild();
  await execa('kind', ['load', 'docker-image', '--name', cluster.name, name]);
}

await ours();
await byHand();
const figures = await inTurn(5, {
  'buildImage (ms)': () => timed(ours),
  'docker build and kind load (ms)': () => timed(byHand),
  // Where kind does not see that the nodes have the image, it copies it every time, which flatters the ratio.
  'docker build alone (ms)': () => timed(dockerBuild),
});
console.log(JSON.stringify(figures));
await cluster.close();
