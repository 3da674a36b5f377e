"""The code that is timed, one module per kind of job.

A contender takes the inputs, prepares them as its library likes them, and returns
``run, values``. Only ``run()`` is timed; ``values(run())`` gives the named numbers that
must agree with ours. Libraries are imported inside their contender, because no one
environment holds them all.
"""
