import { expect } from 'chai';
import { judge } from '../../controls/judge.js';
import operatorControls from '../../controls/operator.js';
import { applyEdits } from '../../support/operator-example.js';

const control = { expect: [{ title: /repairs/, finding: /^redirected: / }] };
const failed = (fullTitle, message, findings) => ({ fullTitle, status: 'failed', error: { message }, findings });
const caught = failed('repairs a pod', '1 finding', [{ rule: 'redirected', message: 'IPv6 is not' }]);
const problemsOf = (...tests) => judge(control, { tests }).join('\n');

describe('the judge of controls', () => {
  it('accepts the expected finding in the expected test', () => {
    expect(problemsOf(caught, { fullTitle: 'another', status: 'passed' })).to.equal('');
  });

  const wrong = {
    'a test that stays green': [[{ fullTitle: 'repairs a pod', status: 'passed' }], 'should have failed'],
    'a test that is skipped': [[{ fullTitle: 'repairs a pod', status: 'skipped' }], 'is skipped'],
    'a test that never ran': [[], 'no test matching'],
    'another finding': [[failed('repairs a pod', 'redirected: x', [{ rule: 'uid', message: 'new' }])], 'without the'],
    'a bare timeout': [[failed('repairs a pod', 'Timeout of 10ms exceeded.\nredirected: x')], 'only timed out'],
    'an inconclusive test': [
      [{ ...failed('repairs a pod'), error: { name: 'InconclusiveError', message: 'redirected: x' } }],
      'was inconclusive',
    ],
    'a set-up error': [[caught, { ...failed('hook', 'no cluster'), status: 'setup-error' }], 'set-up failed'],
    'a further failure': [[caught, failed('another', 'boom')], 'does not expect'],
  };
  for (const [what, [tests, problem]] of Object.entries(wrong)) {
    it(`refuses ${what}`, () => void expect(problemsOf(...tests)).to.include(problem));
  }

  it('wants the tests that must pass to have passed in every run', () => {
    const passed = { fullTitle: 'finds nothing', status: 'passed' };
    const clean = { expect: [], passes: [/nothing/], repeat: 2 };
    expect(judge(clean, { tests: [passed, passed] })).to.be.empty;
    expect(judge(clean, { tests: [passed, { ...passed, status: 'skipped' }] }).join()).to.include('in 1 of 2 runs');
  });

  it("has bugs to plant that still fit the operator example's source", () => {
    for (const { edits } of operatorControls) expect(() => applyEdits(edits)).not.to.throw();
    expect(() => applyEdits([['src/main.ts', 'no such text', '']])).to.throw('exactly once');
  });

  it('refuses a run without results, and a control that expects nothing', () => {
    expect(judge(control, undefined)).to.have.length(1);
    expect(judge({ expect: [] }, { tests: [] })).to.have.length(1);
  });
});
