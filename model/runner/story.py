"""Tells a counterexample in plain words."""

from collections.abc import Mapping
from typing import Any

from model.runner.tlc import Outcome

# Filled with the step's arguments. A frame is a record, so {0[to]} is who handles it.
SENTENCES = {
    "Send": "{0} writes {2} for {1}",
    "Offer": "{0} offers {2} to {1}",
    "OfferBlind": "{0} offers {2} to an address that has not said it is {1}",
    "Receive": "{0[to]} stores {0[mail]} from {0[from]}, at age {1}",
    "Refuse": "{0[to]} has no room for {0[mail]} from {0[from]}",
    "Flush": "{0} flushes",
    "Ack": "{0[to]} acks {0[mail]} to {0[from]}",
    "Holding": "{0[to]} tells {0[from]} that it already has {0[mail]}",
    "Desist": "{0[to]} hears that {0[from]} already has {0[mail]}",
    "Release": "{0[to]}, forwarding by {1}, hears {0[from]}'s ack of {0[mail]}",
    "Close": "{0[to]} hears the recipient's ack of {0[mail]}",
    "Done": "{0} is done with {1}",
    "Trim": "{0} trims {1}",
    "Expire": "{0} finds that {1} has expired",
    "Tick": "a tick passes; switched off: {0}",
    "Lose": "the {0[kind]} frame from {0[from]} to {0[to]} is lost",
    "Part": "{0} loses contact with {1}",
    "Forget": "{0} forgets what passed between it and {1} about {2}",
    "FlushFails": "{0} fails to flush; all is undone: {1}",
    "Crash": "{0} loses power and restarts",
    "Wipe": "{0} is wiped",
    "WipeUnnoticed": "{0} is wiped, and its frames and contacts live on",
    "Heal": "the faults stop",
    "GiveSpare": "{0} gives {1} a spare of {2}",
    "KeepSpare": "{0[to]} keeps {0[mail]} from {0[from]} as a spare",
    "Promote": "{0[to]} promotes {0[mail]}, whose body {0[from]} has offered",
    "PromoteById": "{0[to]} promotes {0[mail]}, whose id {0[from]} has offered",
    "HoldAgain": "{0[to]} holds {0[mail]} again, from {0[from]}",
    "Evict": "{0} evicts {1}",
    "WriteReceipt": "the recipient writes a receipt for {0}",
    "WriteCancel": "the sender cancels {0}",
    "Clear": "{0} hears a slip that covers {1}",
    "HearArrived": "{0} hears that {1} has arrived",
    "Adopt": "{0} takes custody of {1} unasked",
    "Connect": "the fleet becomes connected",
    "NameSlip": "{0} passes the receipt to {1}",
    "RestSlip": "{0} hears from {1} that the receipt rests",
    "WriteMail": "sender {0} writes message {1}, as number {2[number]} of stream {2[stream]}",
    "CallBack": "the sender cancels message {0}",
    "Depart": "message {1} leaves sender {0}",
    "Withhold": "sender {0} cancels message {1}, which it knows has never left",
    "HearOutcome": "sender {0} takes message {1} to be {2}",
    "StartSender": "sender {0} starts from {1}",
    "ResumeSender": "sender {0} starts again within the same boot",
    "Come": "message {0} comes to its recipient",
    "Deliver": "the recipient flushes message {0}",
    "HoldBack": "the recipient flushes message {0}, which waits for its predecessor",
    "EndWait": "the recipient flushes that message {0} waits no longer",
    "Show": "a program is handed message {0}",
    "DoneLate": "a program is done with message {0}, which had left the inbox",
    "Leave": "message {0} leaves the inbox, {1}",
    "HeedCancel": "the recipient hears a cancel of message {0}",
    "WriteLetter": "the sender writes message {0}, {1}, with the predecessor {2}",
    "NewStream": "the sender begins a new stream, after a {0}",
    "ExpireLetter": "message {0} expires on its way",
    "HeedExpiry": "a cancel tells the recipient that message {0} has expired",
    "StopWaiting": "message {0} has waited long enough",
    "HandOut": "a program is handed message {0}; it says late: {1}",
    "SayWhole": "{0} tells {1} that it has the file whole",
    "OfferManifest": "{0} offers {1} the manifest, as {2}",
    "AckManifest": "{0} acks the manifest to {1}",
    "HearManifestAck": "{0} hears {1}'s ack of the manifest",
    "PassBlock": "{1} gets block {2} from {0}",
    "FlushBlocks": "{0} flushes its blocks",
    "DropBlocks": "{0} drops the blocks",
    "TakeCustody": "{0} takes custody of the manifest from {1}",
    "KeepManifest": "{0} keeps the manifest from {1} as a spare",
    "TakeIn": "the recipient takes the manifest into its inbox",
    "LetGo": "{0} lets the manifest go",
    "CloseFile": "the manifest leaves the inbox",
    "WriteFileReceipt": "the recipient writes a receipt",
    "HearFileReceipt": "{0} hears the receipt",
    "OfferFile": "the giver sends a Waybill",
    "RepeatProgress": "the taker says again that it is taking the file",
    "WithdrawFile": "the giver drops the file, and withdraws it",
    "FindRoom": "the taker finds room",
    "Regain": "the giver has the blocks again",
    "ListBlock": "the giver lists block {0}",
    "WantBlock": "the taker asks for block {0}",
    "SendPiece": "the giver sends piece {1} of block {0}",
    "SendLacks": "the giver says that it lacks block {0}",
    "HearFrame": "{0} {1} arrives ({2})",
    "MakeReport": "a makes a report",
    "ChooseWord": "{0} chooses to send {1} report {2[report]}, stand {2[stand]}; list: {2[list]}",
    "SendWord": "{0} sends {1} report {2[report]}, stand {2[stand]}; list: {2[list]}, ask: {2[ask]}",
    "HearWord": "{0} hears {1}'s Word",
    "AskAgain": "{0} gives up waiting for {1}'s list",
    "LoseWord": "the Word from {0} to {1} is lost",
    "ToggleLink": "the link between {0} and {1} changes; up: {2}",
    "ForgetReports": "{0} restarts, and has no reports",
    "Summarise": "{0} sends {1} a summary with salt {2}",
    "Compare": "{0[to]} checks its facts against {0[from]}'s summary of {0[ids]}",
    "Push": "{0} sends fact {2} to {1}",
    "Take": "{0[to]} gets fact {0[ids]} from {0[from]} and acks it",
    "HearAck": "{0[to]} hears {0[from]}'s ack of fact {0[ids]}",
    "GiveUp": "{0} gives up sending fact {2} to {1}",
    "BroadcastFact": "{0} broadcasts fact {1}",
    "OverhearFact": "{1} overhears fact {0[ids]} from {0[from]}",
    "TrimFact": "{0} trims fact {1}",
    "Hello": "{0} greets {1}",
    "Beacon": "{0} sends {1} its {2} beacon",
    "HearHello": "{0[to]} hears {0[from]}'s hello",
    "FallBack": "{0} decides that {1} has no sync",
    "HearDigest": "{0[to]} hears {0[from]}'s digest of {0[ids]}, and chooses to {1}",
    "Ask": "{0} sends {1} {2} of {3}",
    "Answer": "{0[to]} answers {0[from]}'s {0[kind]}; prints collide: {1}",
    "HearAnswer": "{0[to]} hears {0[from]}'s answer, which marks {0[ids]}",
    "MakeRoom": "{0} trims to fit its store",
    "Resize": "{0} now has room for {1}",
    "Abandon": "{0} gives up its round with {1}",
    "Restart": "{0} starts its contact with {1} afresh",
    "Pass": "a turn passes with nothing to send",
    "Want": "{0} finds a use for a feature",
    "Announce": "{0[from]} sends a notice; I lack yours: {0[ask]}",
    "HearNotice": "{0[to]} hears a notice; I lack yours: {0[ask]}",
    "LoseNotice": "a notice from {0[from]} is lost",
    "Use": "{0} uses feature {1}",
    "WriteFact": "{0} writes fact {1}",
    "GetFact": "{0[to]} gets fact {0[fact]} from {0[from]}; left to {0[from]}: {1}",
    "List": "{0} sends {1} a Company that adds {2}",
    "Unlist": "{0} sends {1} a Company without {2}",
    "HearCompany": "{0[to]} hears {0[from]}'s Company {0[serial]}, which lists {0[peers]}",
    "HearNonce": "{0[to]} hears {0[from]}'s new nonce",
    "Begin": "{0} begins a contact with {1}",
    "Cut": "the link between {0} and {1} dies",
    "Join": "the link between {0} and {1} comes up",
    "FallBehind": "{0} stops passing facts to {1}, which has fallen behind",
    "OfferAgain": "{0} offers {1} its facts again",
    "CatchUp": "{0} passes facts to {1} again",
    "HearPeer": "{0} hears from {2} that the time is {1}",
    "HearWall": "{0} reads {1} on its wall clock",
    "StepBack": "{0} hears from {2} that the time is {1}, and steps back",
    "Synchronise": "{0}'s wall clock becomes right",
    "Night": "{0} is off for a night",
    "TimedNight": "{0} is off for a night, which its wall clock times",
    "Stamp": "{0} {1}: fact {2}",
    "Freeze": "{0} freezes its stamps",
    "GoWild": "{0} takes a wild time",
    "Mend": "{0} steps back to the right time",
    "SwitchOff": "{0} loses power",
    "SwitchOn": "{0} starts",
    "BackUp": "{0}'s store is backed up",
    "Restore": "{0}'s store is restored",
    "DropTwin": "{0} drops its second copy of fact {1}",
    "Arrive": "the mail arrives",
    "Run": "the robot runs for a tick",
    "Delete": "the mail is deleted",
    "PowerOff": "the robot is off for {0} ticks",
    "ReadClock": "{0} says that it was off for {1}",
    "MeetWitness": "it meets the peer; that has rebooted: {0}",
    "LearnFact": "fact {0} comes to a",
    "FlushLog": "a flushes",
    "FlushStore": "b flushes",
    "SendNonce": "b sends a Digest with nonce {0}",
    "TakeNonce": "a hears the Digest with nonce {0}",
    "PackFact": "a sends fact {0}, and b answers",
    "TakeAnswer": "a hears the answer for fact {0}",
    "SendOffered": "a says that it has offered up to serial {0}",
    "TakeOffered": "b hears that a has offered up to serial {0}",
    "SendHeld": "b says that it holds up to serial {0}",
    "TakeHeld": "a hears that b holds up to serial {0}",
    "LoseFrame": "the {0} frame is lost",
    "LoseLog": "a loses what it has not flushed, and the contact",
    "RestoreLog": "a starts from a card with {0} facts",
    "RenewNonce": "b changes its nonce",
    "LoseStore": "b loses what it has not flushed",
    "BackUpStore": "b is backed up",
    "RestoreStore": "b goes back to its backup",
    "TrimStore": "b trims fact {0}",
    "WantMore": "b now wants every fact",
    "Command": "{0} joins an invite that adds: {1}",
    "GetKeys": "{0} gets its keys, with the records up to {1}",
    "Spread": "{0} sends {1} {2}",
    "Forge": "the thief hands {0} {1}",
    "Rejoin": "{0} is wiped, and joins again with the records up to {1}",
    "Hand": "{0} offers the message to {1}, which acks it",
    "Steal": "the thief acks the message to {0}, on {1}, as {2}",
    "Plant": "the thief hands {0} {1}",
    "HearRecord": "{0} hears the record {1} {2}",
    "HearOfKeys": "{0} hears that {1} has its keys",
    "Knock": "{0} knocks",
    "AnswerKnock": "{0} answers a Knock",
    "Open": "{0} gets an Answer and sends an Open; named: {1}",
    "Accept": "{0} accepts an Open with {1}",
    "Finish": "{0} goes live on an Accept with {1}",
    "Confirm": "{0} goes live on the first record after the Open with {1}",
    "HearNews": "{0} hears the record {1}",
    "Flood": "the thief greets {0} from the other's instance, with the highest stamps",
    "Pause": "over 75 s pass",
    "Transmit": "{0} sends its {1}",
    "TransmitToSome": "{0} sends its {1}; heard by: {2}",
    "TransmitToTape": "{0} sends its {1}, which is taped; heard by: {2}",
    "PlayTape": "the tape of {0}'s {1} is played",
    "Interrupt": "{0} says Hello out of turn",
    "RunOutOfTries": "{0} gives up an Open or a session that gets no reply",
    "EndSession": "{0} ends a session, and its peer does not hear of it",
    "NewInstance": "{0} restarts",
    "Listen": "{0} begins to listen",
    "SendChunk": "chunk {0} is sent; heard by: {1}",
    "TapeChunk": "chunk {0} is sent, and taped; heard by: {1}",
    "AckChunk": "{0} acks, with next = {1}; heard: {2}",
    "TapeAck": "{0} acks, with next = {1}, and is taped; heard: {2}",
    "PlayInStream": "the tape of {1} {2} is played, in {0}'s stream",
    "ForgeInStream": "a member forges {1} {2} in {0}'s stream",
    "DropListener": "the session with {0} is ended",
    "BeginSession": "{0} and {1} begin a session",
    "GiveKey": "{0} gives {1} a broadcast key",
    "HearOfRemoval": "{0} hears that m is removed",
    "Broadcast": "{0} broadcasts",
    "SealAck": "{0} seals an ack in a {1}, with {2[1]}'s {2[0]} key, and a releases the mail",
}


def tell(outcome: Outcome) -> str:
    """One line a step, with each node's store beside it whenever one changes."""
    steps = [_sentence(*state["last"]) for state in outcome.trace[1:]]
    stores = [_stores(state) for state in outcome.trace]
    width = max(map(len, steps), default=0)
    lines = [f"    {'at the start':{width}}   {stores[0]}"]
    for number, step in enumerate(steps, 1):
        changed = stores[number] if stores[number] != stores[number - 1] else ""
        lines.append(f"{number:2}. {step:{width}}   {changed}".rstrip())
    if outcome.loops_to == len(steps):
        lines.append("    Nothing more has to happen, ever.")
    elif outcome.loops_to is not None:
        lines.append(f"    One more step leads back to the state after step {outcome.loops_to}, for ever.")
    return "\n".join(lines)


def _sentence(action: str, *arguments: object) -> str:
    if action not in SENTENCES:  # from a user's own model
        return " ".join(map(str, (action, *arguments)))
    return SENTENCES[action].format(*map(_wording, arguments))


def _wording(value: object) -> object:
    match value:
        case bool():
            return "yes" if value else "no"
        case frozenset():
            # In the gossip models, item 0 is the mail.
            return ", ".join(sorted("mail" if item == 0 else str(item) for item in value)) or "none"
        case {"by": by, "what": what, "version": version, "signer": signer}:
            return (
                f"{by}'s {what}, " + ("unsigned", f"signed by {signer}", f"vouched for by {signer}")[version]
            )
        case {"e": ephemeral, "s": static, "record": record}:
            whose = f"{record['name']}'s {'true' if record['signed'] else 'homemade'} record"
            return f"e = {ephemeral}" + (
                "" if static == "none" else f", s = {static}'s link key, and {whose}"
            )
        case Mapping():
            return {name: _wording(item) for name, item in value.items()}
    return value


def _stamped(fact: Mapping[str, Any]) -> str:
    return f"{fact['seq']}@{fact['stamp']}" + ("?" if fact["provisional"] else "")


def _stores(state: Mapping[str, Any]) -> str:
    if "robot" in state:  # each fact is number@stamp, with ? while that is provisional
        return "  ".join(
            f"{node} at {robot['time']}: {_wording(frozenset(map(_stamped, robot['facts'])))}"
            for node, robot in sorted(state["robot"].items())
        )
    if "box" in state:
        return "at the recipient: " + ", ".join(state["box"])
    if "synced" in state:  # the manifest and the count of blocks, each with what is on disk after the slash
        mail, saved, blocks, synced = (state[name] for name in ("mail", "saved", "blocks", "synced"))
        return "  ".join(f"{n}: {mail[n]}/{saved[n]} {len(blocks[n])}/{len(synced[n])}" for n in sorted(mail))
    if "report" in state:
        return "  ".join(f"{node}: {serial}" for node, serial in sorted(state["report"].items()))
    if "station" in state:
        ends = ((n, t["peer"][0]) for n, station in state["station"].items() for t in station["sessions"])
        return "live: " + str(_wording(frozenset(f"{node} with {peer}" for node, peer in ends)))
    if "inlet" in state:  # a forged chunk is -1
        return "  ".join(f"{node} has: {list(it['got'])}" for node, it in sorted(state["inlet"].items()))
    if "loot" in state:
        return "m has had the key of: " + str(_wording(frozenset(key[1] for key in state["loot"])))
    if "taking" in state:
        return f"the taker has: {sorted(state['taking']['has'])}"
    if "letters" in state:
        return f"passed: {_wording(state['passed'])}"
    if "member" in state:
        return "ended for: " + str(_wording(frozenset(n for n, m in state["member"].items() if m["ended"])))
    if "carrier" in state:
        return "  ".join(f"{node}: {copy['state']}" for node, copy in sorted(state["carrier"].items()))
    if "runs" in state:
        live = (run for run in state["runs"] if run["state"] == "live")
        return "live: " + str(
            _wording(frozenset(f"{r['at']} with {r['peer']['record']['name']}" for r in live))
        )
    if "wall" in state:
        return "  ".join(f"{node} at {clock['time']}" for node, clock in sorted(state["clock"].items()))
    if "counted" in state:
        return f"{state['mail']}, at a counted age of {state['counted']}"
    if "held" in state:
        return "  ".join(f"{node}: {_wording(ids)}" for node, ids in sorted(state["held"].items()))
    if "everFlushed" in state:
        mem, disk = (_wording(state[where]["facts"]) for where in ("mem", "disk"))
        return f"b has: {mem}  on disk: {disk}  a counts as shared: {_wording(state['shared'])}"
    if "known" in state:
        return "  ".join(f"{node} knows: {_wording(names)}" for node, names in sorted(state["known"].items()))
    copies = [
        f"{node}: {mail} {copy['state']}"
        + (f" age {age}" if (age := state["clock"] - copy["born"]) else "")
        + (" (unflushed)" if copy["via"] or copy["state"] != state["disk"][node][mail]["state"] else "")
        for node, store in sorted(state.get("store", {}).items())
        for mail, copy in sorted(store.items())
        if copy["state"] != "NONE"
    ]
    return ", ".join(copies) or "no copies"
