/** A recorded state broke a rule, or an awaited one never came. */
export class HistoryError extends Error {
  override readonly name: string = 'HistoryError';
}

/** States are missing that could hide a violation, so the check can neither pass nor name one. */
export class InconclusiveError extends HistoryError {
  override readonly name = 'InconclusiveError';
}
