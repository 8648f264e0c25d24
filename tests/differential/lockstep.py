"""Several implementations posing as one node."""


class Lockstep:
    """A driver that gives each command to all of these drivers, and demands one answer."""

    def __init__(self, *drivers):
        self.drivers = drivers

    def run(self, command):
        first, *others = self.drivers
        expected = first.run(command)
        for place, driver in enumerate(others, 1):
            output = driver.run(command)
            assert output == expected, f"{command[:100]}\ndriver 0: {expected}\ndriver {place}: {output}"
        return expected

    def close(self):
        for driver in self.drivers:
            driver.close()
