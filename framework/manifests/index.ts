export * from './apply.js';
export * from './helm.js';
export { fromJson, toJson } from './json.js';
export type { Manifest } from './manifest.js';
export { aPath, type ManifestInput, manifestsFrom, readManifests, type ReadOptions } from './read.js';
export { parseManifests } from './yaml.js';
