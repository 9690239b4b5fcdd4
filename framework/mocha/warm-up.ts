// Mocha requires this before it looks for tests, when `kubeproof test --watch` starts it ahead of time.
import 'execa';
import '../index.js';
import { waitAtGate } from '../harness/index.js';

if ((await waitAtGate()) === false) process.exit(0);
