export { PermanentError, RetryError } from './errors.js';
export { type Attempt, retry, type RetryOptions } from './retry.js';
