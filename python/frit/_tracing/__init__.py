"""How `frit.compile` knows that a trace still stands for the plain call.

While a function is traced, each piece of Python code that starts to run says which names it may
use (bytecode.py). All that those names reach is noted before the code can change it (state.py, with
walk.py for containers and attributes.py for objects), as steps that C repeats on each call
(guards.py). What reaches something that cannot be checked (foreign.py) is stopped, undone, and run
uncompiled. trace.py drives this and compiles, results.py rebuilds what the function returned or
assigned, floats.py makes parameters of the floats among the arguments, and cache.py decides when to
trace again.
"""
