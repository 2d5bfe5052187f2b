"""Small computations whose every value plain Python can check.

A kernel is a function of `ops`, a framework's adapter, and `step`, which announces the step that follows. Reading a
result synchronises the device, so an error is met in the step that caused it. Inputs are small integers, which stay
exact under TF32 and FP16. A kernel may return further fields of its run. `repro --script` prints these functions as
they stand, with what they use.
"""
