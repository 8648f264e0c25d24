"""Has TLC take the actions of custody and spread through recorded runs."""

from model.runner.bounds import custody
from model.runner.mail_bounds import with_spares
from tests.ties.explain import explained_by


def explained(constants, runs, **roles):
    """How many events of each run TLC could explain. Every safety property is checked on the way."""
    return explained_by("CustodyTrace", custody("", with_spares(constants, **roles)).config, runs)
