- id: reins-verify
  name: reins verify
  description: Run the project's check on the change, with the original tests too, and look for proof
  entry: reins verify
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit, pre-push]
  minimum_pre_commit_version: 3.2.0
