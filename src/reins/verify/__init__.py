"""`reins verify`: the verdict on a change that anyone made, with no model and no session.

Start with `judging.py`. It presents the change to `checks/` as a task with a single call, so the
verdict, gates and proof come from the same code as a task's.

    repository, base    reading git, and choosing the commit to compare with
    working_tree        the files on disk as a git tree
    versions            those two trees as snapshots
    base_settings       the check and the gates are the base's, whatever the change says
    gates               so are the gates' scripts
    copying             a copy to work in, where the sandbox cannot keep writes from the real files
    edits               which lines of the tests were changed, removed or skipped
    refereeing          --referee
    wording             the report as text; `frontends/verify/` has the other formats
    git_hooks           before a commit or a push
    stop_hook, install  inside another agent
"""
