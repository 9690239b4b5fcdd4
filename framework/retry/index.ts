export { chaiCounter, countAssertions, hasPassed, isFailedAssertion, noteUncounted } from './assertions.js';
export { type Attempt, PermanentError, retry, RetryError, type RetryOptions } from './retry.js';
