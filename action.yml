name: reins verify
description: Judge a pull request by the project's own check, its original tests, and proof

inputs:
  fail-on:
    description: The outcomes that fail the job, of failed, tests_changed, not_run and no_proof
    default: failed, tests_changed, not_run
  check:
    description: The command that must pass. By default, the project's usual one
    default: ""
  base:
    description: The branch or commit to compare with. By default, the pull request's base
    default: ""
  allow-network:
    description: Whether the check may reach the network from the sandbox
    default: "false"
  disposable:
    description: Whether the change's code may run with no sandbox. By default, on GitHub's runners
    default: ""
  working-directory:
    description: A folder of the repository
    default: .

outputs:
  verdict:
    description: verified, failed, tests_changed, not_run, or no_change if no code changed
    value: ${{ steps.verify.outputs.verdict }}
  proof:
    description: shown, not_shown, unknown, or none
    value: ${{ steps.verify.outputs.proof }}

runs:
  using: composite
  steps:
    - name: Install Reins
      shell: bash
      run: |
        # In an environment of its own, and never from the folder under review.
        cd "$RUNNER_TEMP"
        for python in python3 python3.14 python3.13 python3.12 python3.11 /usr/bin/python3 ""; do
          "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        if [ -z "$python" ]; then
          echo "::error::Reins needs Python 3.11 or later. Add actions/setup-python before it."
          exit 1
        fi
        "$python" -m venv reins
        reins/bin/python -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Fetch the base
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base || github.base_ref || github.event.merge_group.base_sha || github.event.before }}
      run: |
        # A push that makes a branch has only zeros for its earlier commit.
        [[ "$BASE" =~ ^0+$ ]] && BASE=
        echo "$BASE" > "$RUNNER_TEMP/reins/base"
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          fetch() { git fetch --quiet --no-tags --depth=200 origin "$@" 2>/dev/null; }
          # If these fail, the next step says what is missing.
          fetch "$(git rev-parse HEAD)" || true
          [ -z "$BASE" ] || fetch "+refs/heads/$BASE:refs/remotes/origin/$BASE" || fetch -- "$BASE" || true
        fi

    - name: Verify
      id: verify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CHECK: ${{ inputs.check }}
        NETWORK: ${{ inputs.allow-network }}
        DISPOSABLE: ${{ inputs.disposable || runner.environment == 'github-hosted' }}
      run: |
        flags=(--output-format github)
        base=$(cat "$RUNNER_TEMP/reins/base")
        [ -z "$base" ] || flags+=("--base=$base")
        [ -z "$CHECK" ] || flags+=("--check=$CHECK")
        [ "$NETWORK" != true ] || flags+=(--allow-network)
        [ "$DISPOSABLE" != true ] || flags+=(--disposable)
        "$RUNNER_TEMP/reins/bin/reins" verify "${flags[@]}" || [ $? = 3 ]

    - name: Decide
      shell: bash
      env:
        FAIL_ON: ${{ inputs.fail-on }}
        VERDICT: ${{ steps.verify.outputs.verdict }}
        PROOF: ${{ steps.verify.outputs.proof }}
      run: |
        set -f
        for outcome in ${FAIL_ON//,/ }; do
          case $outcome in
            failed | tests_changed | not_run) [ "$VERDICT" = "$outcome" ] || continue ;;
            no_proof) [[ "$PROOF" = not_shown || "$PROOF" = unknown ]] || continue ;;
            *)
              echo "::error::fail-on takes failed, tests_changed, not_run and no_proof."
              exit 1
              ;;
          esac
          echo "::error::reins verify: $outcome. The job's summary has the report."
          exit 1
        done
