- id: fsm-check
  name: fsm check
  description: Runs the tests on what is staged, and the old tests on the new code.
  entry: fsm check --staged
  language: python
  pass_filenames: false
  always_run: true
  require_serial: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
