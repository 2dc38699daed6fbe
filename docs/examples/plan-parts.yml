# Copy this to .github/workflows/. It needs a committed policy, and a plan that was exported to plan/.
# Starting it by hand is your release of that plan's open slices, so read them first.
name: Run the plan in parts

on: workflow_dispatch

concurrency: plan

permissions:
  contents: write

env:
  BRANCHES: plan/${{ github.run_id }}
  FSM_SOURCE: ${{ vars.FSM_SOURCE }} # what pip installs fsm from: a git URL, pinned to a commit
  GIT_AUTHOR_NAME: fsm
  GIT_AUTHOR_EMAIL: fsm@example.invalid
  GIT_COMMITTER_NAME: fsm
  GIT_COMMITTER_EMAIL: fsm@example.invalid

jobs:
  part:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        part: [1, 2, 3]
    env:
      PART: ${{ matrix.part }}
      PARTS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false # the agents work without the token
      - name: Install
        # Add your agent CLI, bubblewrap and the project's dependencies.
        run: pipx install "$FSM_SOURCE"
      - name: Release this part
        shell: bash
        run: |
          git switch --create "$BRANCHES/part-$PART"
          fsm plan import plan
          fsm plan export --part "$PART/$PARTS" --json | jq -r '.open[]' > "$RUNNER_TEMP/part"
          xargs --no-run-if-empty fsm plan release < "$RUNNER_TEMP/part"
      - name: Work
        # Give this step your agent's key, as `env` from a secret.
        shell: bash
        run: |
          fsm run
          fsm plan list --state "done" --json | jq -r '.slices[].id' > "$RUNNER_TEMP/done"
          if grep -vxFf "$RUNNER_TEMP/done" "$RUNNER_TEMP/part"; then
            echo "These slices are not done."
            exit 1
          fi
      - name: Push what landed
        if: ${{ !cancelled() }}
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          fsm plan export plan
          git add plan
          git diff --cached --quiet || git commit --message "Record part $PART of the plan"
          git -c credential.helper='!gh auth git-credential' push origin HEAD

  merge:
    needs: part
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install
        # Add the project's dependencies.
        run: pipx install "$FSM_SOURCE"
      - name: Merge the parts and prove the result
        shell: bash
        run: |
          git switch --create "$BRANCHES/all"
          git for-each-ref --format='%(refname:short)' "refs/remotes/origin/$BRANCHES/part-*" |
            xargs --max-args=1 git merge --no-edit
          fsm check "$GITHUB_SHA..HEAD"
      - name: Push the branch for a pull request
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
        run: git -c credential.helper='!gh auth git-credential' push origin HEAD
