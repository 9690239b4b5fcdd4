import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { findOnPath } from '../host/index.js';
import { packageFolder, variable } from '../os/index.js';
import { isRed, readResults, statuses, type TestResult } from '../report/index.js';
import { firstOf, indent, progress, SetupError, terminalLine, terminalText } from '../text/index.js';
import { artifactsOf } from './run-tests.js';

export interface ShowFlags {
  artifacts?: string;
}

const MOST_CHOICES = 40;

function reportFolder(flags: ShowFlags): string {
  const chosen = artifactsOf(flags);
  // `npm test` runs in the package's folder, from wherever it is typed.
  const folders = flags.artifacts || variable('ARTIFACTS') ? [chosen] : [chosen, join(packageFolder(), 'artifacts')];
  const found = folders.find((folder) => existsSync(join(folder, 'index.html')));
  if (found) return found;
  throw new SetupError(`${chosen} has no report`, 'run `kubeproof test`, or name the folder with --artifacts');
}

const titleOf = ({ title }: TestResult): string => title.join(' ');
const comparable = (text: string): string =>
  terminalLine(text)
    .replace(/ [>›] /g, ' ')
    .trim()
    .toLowerCase()
    .normalize();

function traceOf(folder: string, { evidence }: TestResult): string | undefined {
  const path = evidence && resolve(folder, evidence, 'trace.html');
  // The results may have been downloaded.
  return path && path.startsWith(folder + sep) && existsSync(path) ? path : undefined;
}

function findTrace(folder: string, part: string): string {
  const tests = readResults(folder)?.tests;
  if (!tests) {
    const fix = "for a matrix, name one cell's folder, as in --artifacts artifacts/cells/NAME";
    throw new SetupError(`${folder} has no results.json`, fix);
  }
  const list = (some: TestResult[], line: (test: TestResult) => string): string =>
    indent(firstOf([...new Set(some.map((test) => terminalLine(line(test))))], MOST_CHOICES).join('\n'), 4);
  const hasTrace = (test: TestResult): boolean => traceOf(folder, test) !== undefined;

  const wanted = comparable(part);
  const exact = tests.filter((test) => comparable(titleOf(test)) === wanted);
  const matching = exact.length > 0 ? exact : tests.filter((test) => comparable(titleOf(test)).includes(wanted));
  if (matching.length === 0) {
    const traced = tests.filter(hasTrace);
    const choices = traced.length > 0 ? `These have a trace:\n${list(traced, titleOf)}` : 'None has a trace.';
    throw new SetupError(`no test of the last run has "${terminalLine(part)}" in its title. ${choices}`);
  }
  const traced = matching.filter(hasTrace);
  const [first] = traced;
  if (!first) {
    const lines = list(matching, (test) => `${titleOf(test)} (${statuses[test.status].label})`);
    const why = matching.some(isRed) ? 'none was saved, or it has been removed' : 'a test leaves one when it fails';
    throw new SetupError(`there is no trace of this, since ${why}:\n${lines}`, 'see the report with `kubeproof show`');
  }
  // The rounds of --repeat are one test, and its first failure is shown.
  const isOneTest = traced.every(
    (test) => titleOf(test) === titleOf(first) && (test === first || test.round !== first.round),
  );
  if (isOneTest) return traceOf(folder, first) as string;
  const areAlike = traced.every((test) => comparable(titleOf(test)) === comparable(titleOf(first)));
  throw new SetupError(
    `several tests have "${terminalLine(part)}" in their titles:\n${list(traced, (test) => (areAlike ? `${titleOf(test)}: ${traceOf(folder, test)}` : titleOf(test)))}`,
    areAlike ? 'open one of those files' : 'give more of the title',
  );
}

/** The program that opens a page here, if there is one. */
function findBrowser(): string | undefined {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, WSL_DISTRO_NAME, SSH_CONNECTION } = process.env;
  if (BROWSER) return findOnPath(BROWSER);
  if (process.platform === 'darwin') return SSH_CONNECTION ? undefined : findOnPath('open');
  const names = [...(WSL_DISTRO_NAME ? ['wslview'] : []), ...(DISPLAY || WAYLAND_DISPLAY ? ['xdg-open'] : [])];
  return names.map((name) => findOnPath(name)).find(Boolean);
}

/** Prints the path of the last report, or of the trace of the test with that in its title, and opens it if it can. */
export function show(part: string | undefined, flags: ShowFlags): void {
  const folder = reportFolder(flags);
  const path = part === undefined ? join(folder, 'index.html') : findTrace(folder, part);
  console.log(terminalText(path));
  const browser = findBrowser();
  if (!browser) return progress('found no browser here, so open that file yourself');
  // A browser that was not running yet stays for as long as its window.
  spawn(browser, [pathToFileURL(path).href], { stdio: 'ignore', detached: true })
    .on('error', ({ message }) => progress(`${browser} cannot be run: ${message}`))
    .unref();
}
