from tines.robot.reports.damping import Damping

NIGHT = 8 * 3_600_000


def test_a_warning_that_outlasts_a_long_suspend_is_forgiven_like_any_other():
    damping = Damping()
    for present, now in (["full"], 0), (["full"], NIGHT), ([], NIGHT + 1), ([], 2 * NIGHT):
        damping.note(present, now)
        assert damping.raised == set(present)
