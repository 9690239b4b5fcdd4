import type { KnownBug } from '../support/index.js';

/** The reference system has none. Those of another system come with the suite's option `known`. */
export const knownBugs: KnownBug[] = [];
