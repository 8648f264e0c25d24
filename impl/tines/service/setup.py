"""Making a home, and mending one."""

import os
import stat
from contextlib import suppress
from itertools import count

from tines.common.errors import TinesError
from tines.core.store import StoreDamaged
from tines.robot.files.door import SALVAGED
from tines.robot.identity.roster import Roster
from tines.robot.invite import Invite
from tines.robot.members import heard_records, recover_records
from tines.service import clock, config, joining
from tines.service.files import give_to_owner, make_folder, sync_folder, write_private
from tines.service.home import Home, Lock
from tines.service.store import DiskStore, errors_explained


def read_identity(home: Home) -> Invite:
    """The invite that this home last accepted."""
    home.require_joined()
    try:
        return Invite.from_json(home.identity.read_bytes(), home.identity)
    except ValueError:
        raise TinesError(
            "damaged",
            f"{home.identity} is damaged: delete it and run `tines join` with this robot's latest invite, "
            "which keeps the store",
        ) from None


def keep_private(home: Home) -> None:
    """Undo what a careless copy of a home does to the modes of its files."""
    for path in (home.identity, *home.store_files()):
        with suppress(OSError):
            if path.stat().st_mode & 0o077:
                path.chmod(0o600)


def join(home: Home, invite: Invite) -> bool:
    """Accept an invite. Returns whether the home is new to the fleet."""
    joining.check(invite)
    if not home.identity.exists() and _make_home(home, invite):
        return True
    with home.lock_identity():
        write_private(home.identity, joining.renewed(home.path, read_identity(home), invite).to_json())
    return False


def _make_home(home: Home, invite: Invite) -> bool:
    """False if another `tines join` has made it meanwhile."""
    make_folder(home.path)
    if not any(home.path.iterdir()):
        home.path.chmod(0o700)
    elif home.path.stat().st_mode & stat.S_IWOTH:
        raise TinesError("setup", f"anyone can write to {home.path}: give --home a folder of its own")
    with _lock(home):
        if home.identity.exists():
            return False
        _claim_store(home, invite)
        if not home.config.exists():
            write_private(home.config, config.TEMPLATE)
        for path in (home.lock, *home.store_files()):
            give_to_owner(path, home.path)
        write_private(home.identity, invite.to_json())  # Last, so that a join cut short can be repeated.
    return True


def salvage(home: Home) -> list[str]:
    """Replace the store with what can be read of it, and say what happened."""
    from tines.robot.identity.set_aside import SetAside
    from tines.stores import salvage as salvager

    invite = read_identity(home)
    rebuilt = home.path / "salvaged.db"
    with _lock(home):
        unreadable = False
        with errors_explained():
            # Without a store, what is rebuilt already is from a salvage cut short, and is all that there is.
            if home.store.exists():
                for leftover in home.path.glob(rebuilt.name + "*"):
                    leftover.unlink()
                unreadable = bool(salvager.salvage(home.store, rebuilt).unreadable)
            with DiskStore(rebuilt) as store:
                _drop_bad_notes(store)
                store.set_note(SALVAGED, True)
                recover_records(store, invite.fleet)
                SetAside(store, most=0).recount()
                store.claim(invite.node_id)
                store.flush(clock.now())
                found = store.counts()
        kept = next(path for n in count(1) if not (path := home.path / f"damaged-{n}").exists())
        make_folder(kept)
        for path in home.store_files():
            path.rename(kept / path.name)
        sync_folder(kept)
        give_to_owner(rebuilt, home.path)
        os.replace(rebuilt, home.store)
        sync_folder(home.path)
    saved = f"saved facts: {found.facts:,}, mail records: {found.mail_records:,}"
    report = [f"{saved}; the old files are in {kept}"]
    if unreadable or not found.facts + found.mail_records:
        report.append(
            "Whatever could not be read is lost. Facts come back from other robots; "
            "mail may be missing, and mail that was done may be shown again."
        )
    return report


def _claim_store(home: Home, invite: Invite) -> None:
    with errors_explained(), DiskStore(home.store) as store:
        if store.note("owner") not in (None, invite.node_id.hex()):
            raise TinesError("invalid", f"{home.store} is another robot's: choose another --home")
        if not all(map(Roster(invite.fleet).is_authentic, heard_records(store).values())):
            raise TinesError(
                "invalid",
                f"{home.store} has been used with keys that this invite does not know of: "
                "use the latest invite from the fleet's folder, or choose another --home",
            )
        store.claim(invite.node_id)
        store.flush(clock.now())


def _drop_bad_notes(store: DiskStore) -> None:
    for key in store.note_keys(""):
        try:
            store.note(key)
        except StoreDamaged:
            store.set_note(key, None)


def _lock(home: Home) -> Lock:
    if lock := home.try_lock_store():
        return lock
    raise TinesError(
        "running", f"{home.path} is in use: stop `tines run` first, or let the other command end"
    )
