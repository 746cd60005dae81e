"""`reins verify`: the verdict on a change that anyone made, with no model and no session.

Start with `judging.py`. It presents the change to `checks/` as a task with a single call, so the
verdict, gates and proof come from the same code as a task's.

    repository, base    the working tree as a git tree, and the commit to compare it with
    versions            those two trees as snapshots
    copying             a copy to work in, where the sandbox cannot keep writes from the real files
    edits               which lines of the tests were changed, removed or skipped
    refereeing          --referee
    wording             the report as text; `frontends/verify/` has the other formats
    stop_hook, install  inside another agent
"""
