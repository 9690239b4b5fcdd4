export { watchTest } from './evidence/watch-test.js';
export { closingLine, passRateTable, statusColours, testLine } from './results/console.js';
export { appendJobSummary, failureDetails } from './results/github.js';
export { junitXml } from './results/junit.js';
export {
  describeCounts,
  isRed,
  notesOf,
  outcomeOf,
  resultsVersion,
  type Status,
  statuses,
  type TestResult,
} from './results/model.js';
export { failureSection, reportPage } from './results/page.js';
export { groupRuns, type TestRuns } from './results/pass-rates.js';
export { publishRound, reportSetupError, type Round, setupErrorResult } from './results/publish.js';
export { toReportedError } from './results/reported-error.js';
export {
  artifactsFolder,
  clearReports,
  exitStatusOf,
  readResults,
  readVersioned,
  writeReports,
} from './results/store.js';
export { markdownTable, markdownText } from './text/markdown.js';
export { closingNotes, failureList } from './results/console.js';
