name: fsm check
description: Proves a pull request. It runs the tests, has the old tests judge the new code, and reads the diff.

inputs:
  range:
    description: BASE..HEAD. The checkout needs fetch-depth 0.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}..HEAD
  check:
    description: Test commands, one a line. Empty takes the base's policy, or the project's usual command.
    default: ""
  kind:
    description: change, fix, preserve, tests or setup. Empty asks for no red check.
    default: ""
  fail-on-review:
    description: Whether needs-review fails the step too.
    default: "true"

outputs:
  verdict:
    description: proved, needs-review or refused.
    value: ${{ steps.check.outputs.verdict }}
  sarif:
    description: The path of the SARIF report.
    value: ${{ steps.check.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false # the project's tests keep their own Python
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/fsm"
        "$RUNNER_TEMP/fsm/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - id: check
      shell: bash
      env:
        RANGE: ${{ inputs.range }}
        CHECKS: ${{ inputs.check }}
        KIND: ${{ inputs.kind }}
        FAIL_ON_REVIEW: ${{ inputs.fail-on-review }}
      run: |
        options=(--format markdown --sarif "$RUNNER_TEMP/fsm.sarif")
        while IFS= read -r line; do [ -z "$line" ] || options+=("--check=$line"); done <<< "$CHECKS"
        [ -z "$KIND" ] || options+=("--kind=$KIND")
        # The change's own code runs in there, and must not be able to write this step's outputs.
        status=0
        env -u GITHUB_OUTPUT -u GITHUB_ENV -u GITHUB_PATH -u GITHUB_STEP_SUMMARY \
          "$RUNNER_TEMP/fsm/bin/fsm" check "${options[@]}" -- "$RANGE" >> "$GITHUB_STEP_SUMMARY" || status=$?
        case $status in
          0) verdict=proved ;;
          3) verdict=needs-review; [ "$FAIL_ON_REVIEW" = true ] || status=0 ;;
          *) verdict=refused ;;
        esac
        printf 'verdict=%s\nsarif=%s\n' "$verdict" "$RUNNER_TEMP/fsm.sarif" >> "$GITHUB_OUTPUT"
        echo "fsm check: $verdict. The findings are in this job's summary."
        exit $status
