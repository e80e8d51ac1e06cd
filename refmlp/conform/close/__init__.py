"""The profile `close`: how far each value of an honest backend can be from the right one.

The answer is worked out again, with a bound on the error carried beside every value. SPEC.md gives
the reasoning, under "Profiles".
"""
