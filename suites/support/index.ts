export { assertConclusive, assertNoFindings, hasKnownBug, matchKnownBugs, type Finding } from './findings.js';
export { generatedScenarios, type FastCheck } from './generated.js';
export { defaultSearchBudget, raceGroup, type Race, type RaceGroup, type Schedule } from './races.js';
export type { KnownBug } from './findings.js';
export { addScriptedNode, ScriptedPods, scriptedZone, withoutKubeProxy, type ScriptedPod } from './scripted-node.js';
export { having, knownBugFields, schemas } from './schemas.js';
export { overloadThroughout, pollFindings, unlessOverloaded, WAIT_FOR_CALM } from './overload.js';
export { enforceRestricted, restricted } from './restricted.js';
