"""Plants one mutant in a copy of the tree, and runs tests until one truly fails."""

from contextlib import contextmanager

from tests.mutants.campaign import Verdict
from tests.mutants.python.places import PACKAGE
from tests.mutants.python.runner import Runner
from tests.mutants.sandbox import rewrite


def _limits(test):
    """CPU time, which a busy machine does not stretch, ends a loop. Wall time ends only a wait for ever."""
    return test.name, 3 + 5 * test.cpu, 45 + 40 * test.cpu


class Trials(Runner):
    def __init__(self, copy):
        super().__init__(copy)
        self.sound = set()  # tests in virtual time that have passed by themselves with no mutant

    def judge(self, mutant, tests, reaching):
        began, tried = self.cpu, 0
        while tried < len(tests):
            with self._planted(mutant):
                count, failure = self.run([_limits(test) for test in tests[tried:]])
            tried += count
            if failure and self._is_to_blame(mutant, tests[tried - 1], ran_alone=count == 1):
                return Verdict(*failure, reaching, tried, round(self.cpu - began, 1))
        return Verdict(None, "", reaching, tried, round(self.cpu - began, 1))

    def _is_to_blame(self, mutant, test, ran_alone):
        """By itself, the test must pass without the mutant and fail with it: twice, if in real time."""
        if test.name not in self.sound and self._fails(test):
            return False
        if not test.is_real_time:
            self.sound.add(test.name)
            if ran_alone:
                return True
        with self._planted(mutant):
            return self._fails(test)

    def _fails(self, test):
        return self.run([_limits(test)])[1] is not None

    @contextmanager
    def _planted(self, mutant):
        path = self.copy / PACKAGE / mutant.file
        source = path.read_text()
        rewrite(path, mutant.apply(source).encode())
        try:
            yield
        finally:
            rewrite(path, source.encode())
