"""Where the crypto comes from."""

import tarfile
from dataclasses import replace

import pytest

from firmware.crypto import fetch

MONOCYPHER, LIBTOMCRYPT = fetch.LIBRARIES


def test_an_archive_with_another_hash_is_refused_and_leaves_nothing(tmp_path):
    with tarfile.open(tmp_path / "other.tar", "w") as archive:
        archive.add(__file__, "x/monocypher.c")
    (folder := tmp_path / "crypto").mkdir()
    with pytest.raises(fetch.FetchError, match=f"not {MONOCYPHER.sha256}"):
        fetch.fetch(replace(MONOCYPHER, download=lambda _: tmp_path / "other.tar"), folder, [])
    assert not any(folder.iterdir())


def test_copies_of_ones_own_need_no_download(tmp_path):
    for library, root in (MONOCYPHER, "mine/monocypher-4/src"), (LIBTOMCRYPT, "mine/ltc"):
        for name in library.files:
            (tmp_path / root / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / root / name).write_text(name)
    fetch.main(str(tmp_path / "crypto"), str(tmp_path / "mine"))
    assert (tmp_path / "crypto/libtomcrypt/tomcrypt.h").read_text() == "src/headers/tomcrypt.h"
    assert sorted(path.name for path in (tmp_path / "crypto").iterdir()) == ["libtomcrypt", "monocypher"]

    (tmp_path / "mine/ltc/src/headers/tomcrypt.h").unlink()
    with pytest.raises(SystemExit, match=r"Cannot get libtomcrypt: .*tomcrypt\.h"):
        fetch.main(str(tmp_path / "again"), str(tmp_path / "mine"))
    with pytest.raises(SystemExit, match="is not a folder"):
        fetch.main(str(tmp_path / "again"), str(tmp_path / "nowhere"))
