"""A board's store has a fixed size, and mail must still move between boards that have filled theirs."""

import pytest

from tests.board.tools import HERE, SANITIZED, build, plant, run, sources

pytestmark = pytest.mark.system


def program(folder, core, *options):
    harness = HERE / "c/full_boards.c", HERE / "c/nor.c"
    return build(folder / "full_boards", *options, *harness, *core, *sources("flash"))


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    return program(tmp_path_factory.mktemp("full"), sources("core"), *SANITIZED)


@pytest.mark.parametrize("facts", [0, 100])
@pytest.mark.parametrize("payload", [0, 100, 1024])
@pytest.mark.parametrize("store", ["ram", "flash"])
def test_two_boards_full_of_mail_for_each_other_deliver_all_of_it(boards, store, payload, facts):
    print(run(boards, store, "default", payload, facts).stdout)


@pytest.mark.parametrize(("payload", "facts"), [(0, 0), (0, 100), (1024, 0)])
def test_so_do_boards_whose_quota_is_the_whole_index(boards, payload, facts):
    print(run(boards, "flash", "quota", payload, facts).stdout)


def test_a_flash_with_no_record_to_spare_opens_and_delivers_all_that_it_holds(boards):
    assert run(boards, "overfull", "default", 0, 0).stdout.startswith("57 of 57 delivered")


def test_boards_that_keep_no_headroom_are_caught(tmp_path):
    core = plant(tmp_path, "core", "record->headroom = tn_headroom", "(void)tn_headroom")
    boards = program(tmp_path, core, f"-I{sources('core')[0].parent}")
    for store in "ram", "flash":
        assert run(boards, store, "default", 0, 0, check=False).stdout.startswith("0 of ")
