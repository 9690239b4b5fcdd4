export { watchTest } from './evidence/watch-test.js';
export { statusColours } from './results/console.js';
export { appendJobSummary, failureDetails, markdownTable, markdownText } from './results/github.js';
export { junitXml } from './results/junit.js';
export {
  describeCounts,
  groupRuns,
  isRed,
  notesOf,
  outcomeOf,
  resultsVersion,
  type Status,
  statuses,
  type TestResult,
  type TestRuns,
} from './results/model.js';
export { failureSection, reportPage } from './results/page.js';
export {
  artifactsFolder,
  clearReports,
  exitStatusOf,
  publishRound,
  readResults,
  readVersioned,
  reportSetupError,
  setupErrorResult,
  writeReports,
} from './results/store.js';
export { toReportedError } from './results/reported-error.js';
export { type Ending, RunReporter } from './results/run-reporter.js';
