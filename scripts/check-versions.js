// Says where framework/host/versions.ts has fallen behind kind's and Helm's releases, and exits 1 if it has.
// It asks GitHub through the `gh` command.
import { runProgram } from '#framework/os/index';
import * as pinned from '#framework/host/versions';

const { isOlder, minorOf, newerKind, nodeImageDigests, patchReleases, toolVersions } = pinned;

// Older minors stay on the patch release that has been run.
const NEWEST_RUN = minorOf(pinned.defaultKubernetes);

async function releasesOf(repository) {
  const { stdout } = await runProgram('gh', ['api', `repos/${repository}/releases?per_page=30`]);
  const releases = JSON.parse(stdout)
    .filter(({ tag_name: tag, draft, prerelease }) => !draft && !prerelease && /^v[\d.]+$/.test(tag))
    .map(({ tag_name: tag, body }) => ({ version: tag.slice(1), notes: body ?? '' }));
  if (releases.length === 0) throw new Error(`${repository} lists no release`);
  return releases.sort((a, b) => (isOlder(a.version, b.version) ? 1 : -1));
}

function checkKind({ version, notes }) {
  const images = new Map(
    Array.from(notes.matchAll(/kindest\/node:v(\d+\.\d+\.\d+)@(sha256:[\da-f]{64})/g), ([, ...pair]) => pair),
  );
  if (images.size === 0) return [`the notes of kind ${version} name no node image, so none could be checked`];
  const findings = [...images].flatMap(([image, digest]) => {
    const minor = image.replace(/\.\d+$/, '');
    const ours = patchReleases[minor];
    if (minorOf(image) <= NEWEST_RUN || (ours && isOlder(image, ours))) return [];
    if (!ours) return `Kubernetes ${minor} is missing here and in kind-config/matrix.yaml: ${image} is ${digest}`;
    if (ours !== image) return `Kubernetes ${minor} means ${ours}, and kind has published ${image}: ${digest}`;
    return nodeImageDigests[image] === digest ? [] : `kindest/node:v${image} should be pinned to ${digest}`;
  });
  return isOlder(newerKind, version) ? [`kind ${version} is newer than ${newerKind}`, ...findings] : findings;
}

function checkHelm(releases) {
  const [major] = toolVersions.helm.split('.');
  const newest = releases.find(({ version }) => version.startsWith(`${major}.`))?.version;
  if (!newest) return [`Helm ${major} is no longer among the latest releases`];
  return minorOf(newest) > minorOf(toolVersions.helm) ? [`Helm ${newest} is newer than ${toolVersions.helm}`] : [];
}

const [kinds, helms] = await Promise.all(['kubernetes-sigs/kind', 'helm/helm'].map(releasesOf));
const findings = [...checkKind(kinds[0]), ...checkHelm(helms)];
console.log(`framework/host/versions.ts is ${findings.length > 0 ? 'out of date:' : 'up to date'}`);
for (const finding of findings) console.log(`  ${finding}`);
process.exitCode = findings.length > 0 ? 1 : 0;
