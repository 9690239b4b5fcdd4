export { type Attempt, PermanentError, retry, RetryError, type RetryOptions } from './retry.js';
