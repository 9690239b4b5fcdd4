import type { V1Status, V1StatusDetails } from '@kubernetes/client-node';
import { checkArguments, listOf, rememberName, SetupError, unless, wholeNumber } from '../text/index.js';

/** A refusal by the API server. */
export class ApiError extends Error {
  override readonly name = 'ApiError';

  constructor(
    /** The HTTP status, such as 403. */
    readonly code: number,
    /** Kubernetes' word for it, such as `Forbidden`. */
    readonly reason: string,
    message: string,
    /** The object that it is about, and the causes field by field. */
    readonly details?: V1StatusDetails,
    /** How long the server asked us to stay away, in milliseconds. */
    readonly retryAfter?: number,
  ) {
    super(message);
    if (details?.name) rememberName(details.name);
  }

  /** From the `Status` object that the server answered with. */
  static fromStatus(status: V1Status, code = 500, retryAfter?: number): ApiError {
    const seconds = status.details?.retryAfterSeconds;
    const wait = retryAfter ?? (seconds === undefined ? undefined : seconds * 1_000);
    return new ApiError(status.code ?? code, status.reason ?? '', status.message ?? '', status.details, wait);
  }
}

/** The API server could not be reached, or stopped answering. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
}

/** The kubeconfig's credentials could not be had, or the server's certificate is not the one that it names. */
export class LoginError extends SetupError {}

/** The cluster does not serve this kind, perhaps because its CRD is not installed yet. */
export class UnknownKindError extends Error {
  override readonly name = 'UnknownKindError';
}

/** With no codes, whether this is any refusal. */
export function isApiError(error: unknown, ...codes: number[]): error is ApiError {
  checkArguments('isApiError', [codes], { codes: listOf(wholeNumber(100, 599)) });
  return error instanceof ApiError && (codes.length === 0 || codes.includes(error.code));
}

/** Whether the same request may well work later. */
export function isTransient(error: unknown): boolean {
  return error instanceof ConnectionError || (isApiError(error) && (error.code === 429 || error.code >= 500));
}

/** For `.catch()`: a refusal with one of these codes becomes `undefined`. */
export const unlessStatus = (...codes: number[]): ReturnType<typeof unless> =>
  unless((error) => isApiError(error, ...codes));
