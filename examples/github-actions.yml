# Copy this to .github/workflows/reins.yml. It opens a pull request only if the verdict is
# `verified`. Set the secret ANTHROPIC_API_KEY, and the variable REINS_SOURCE to where Reins is
# installed from (git+https://... or a wheel's URL). Put your own test command in CHECK.
name: Reins
on:
  workflow_dispatch:
    inputs:
      task:
        description: What to do
        required: true
permissions:
  contents: write
  pull-requests: write
jobs:
  task:
    runs-on: ubuntu-latest
    env:
      TASK: ${{ inputs.task }} # through the environment, so that it stays text in the shell
      CHECK: python3 -m unittest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # the agent can read .git
      - name: Install
        env:
          SOURCE: ${{ vars.REINS_SOURCE }}
        run: |
          sudo apt-get update -qq && sudo apt-get install -qq -y bubblewrap ripgrep
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          pipx install "$SOURCE"
      - name: Do the task
        id: reins
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          printf %s "$TASK" | reins -p - --check "$CHECK" --max-budget-usd 2 --max-time 1200 \
            --output-format json > "$RUNNER_TEMP/result.json"
          python3 - >> "$GITHUB_OUTPUT" <<'END'
          import json, os
          folder = os.environ["RUNNER_TEMP"]
          result = json.load(open(f"{folder}/result.json"))
          open(f"{folder}/body.md", "w").write("\n\n".join([result["result"], *result["evidence"]]))
          print(f"verdict={result['verdict']}\nchanged={len(result['changed_files'])}")
          END
      - name: Open a pull request
        if: steps.reins.outputs.verdict == 'verified' && steps.reins.outputs.changed != '0'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git switch -c "reins/$GITHUB_RUN_ID"
          git add -A
          git -c user.name=Reins -c user.email=reins@example.invalid commit -m "${TASK:0:72}"
          git push origin HEAD
          gh pr create --title "${TASK:0:72}" --body-file "$RUNNER_TEMP/body.md"
