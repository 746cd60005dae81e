"""Testing a model, a prompt or a tool description as one tests code.

Start with trial.py.

tasks      a suite on disk            plan       which runs there are, and their order
trial      one run                    grading    the hidden tests, laid over its result
executors  threads, or Dask           schedule   handing runs out, within the caps
results    what is kept               report     what it comes to, with `statistics`
"""
