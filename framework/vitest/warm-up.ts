// The first setup file of each worker, when `kubeproof test --watch` starts vitest ahead of time.
import 'execa';
import '../index.js';
import { waitAtGate } from '../harness/index.js';

// The main process is dismissed too, and would report a worker that ended first as a failure.
if ((await waitAtGate()) === false) await new Promise(() => undefined);
