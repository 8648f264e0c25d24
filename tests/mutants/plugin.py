"""A pytest plugin for runs that are meant to fail, in which Hypothesis need not shrink what it finds."""

from hypothesis import Phase, settings

settings.register_profile("mutants", phases=[Phase.generate], report_multiple_bugs=False)
settings.load_profile("mutants")
