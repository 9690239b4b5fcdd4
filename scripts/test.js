// `npm test`. The unit tests compute and the cluster's mostly wait, so they run side by side.
import { execa } from 'execa';

const run = (options, ...argv) => execa(argv[0], argv.slice(1), { preferLocal: true, reject: false, ...options });

// Ctrl-C reaches both runs as well, and they have to clean up.
process.on('SIGINT', () => undefined);

const [unit, cluster] = await Promise.all([
  run({ all: true }, 'mocha', 'test/unit', '--parallel', '--jobs', '2'),
  run({ stdio: 'inherit' }, 'node', 'dist/framework/cli/main.js', 'exec', '--', 'mocha', 'test/cluster'),
]);
console.log(unit.all);
console.log(`test/cluster ${cluster.failed ? 'FAILED' : 'passed'}, test/unit ${unit.failed ? 'FAILED' : 'passed'}`);
process.exitCode = unit.failed || cluster.failed ? 1 : 0;
