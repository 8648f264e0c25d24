------------------------------ MODULE Custody ------------------------------
(* Custody and expiry of mail, as docs/protocol.md gives them.             *)
(*                                                                         *)
(* Any node may meet any other at any time. A frame stays in `net` when it *)
(* is handled, so it may arrive never, late, out of order, many times, or  *)
(* in a later contact. Nothing caps the frames in flight.                  *)
(*                                                                         *)
(* Each test of `Bug` plants a mistake that some property must catch. To   *)
(* read the protocol itself, take them all to be false.                    *)
EXTENDS Integers, FiniteSets, Sequences, Journal

CONSTANTS
    Node, Mail,
    From, To,     \* [Mail -> Node]
    Modes,        \* [Node -> SUBSET {"CUSTODY", "EPIDEMIC"}]; with both, it may differ at each ack
    Lifetime,     \* in ticks
    Grace,        \* how long past expiry the recipient keeps its stub
    MaxBodies,    \* a store's quota of bodies,
    MaxRecords,   \* and of bodies and stubs together
    Faults,       \* which of the optional steps in Next may happen
    Bug

VARIABLES
    store,    \* [Node -> [Mail -> copy]]
    disk,     \* each store at its last flush
    given,    \* <<n, p, m>>: n remembers that p gave it its first copy of m, in this contact
    offered,  \* <<n, p, m>>: n remembers that it sent m to p, in this contact
    net,      \* the frames sent
    clock,    \* true time; a node only ever uses differences of it
    sentAt,   \* history: when each message was made, or Never
    dropped,  \* history: mail that a node was told to drop, or lost to a wipe, while it answered for it
    unread,   \* history: mail that has arrived, and that its program is neither done with nor told has expired
    arrivals  \* history: how often each message has entered the inbox since its recipient was last wiped

vars == <<store, disk, given, offered, net, clock, sentAt, dropped, unread>>

Fault(name) == name \in Faults

(* What tells two states apart. Only a crash or a failed flush reads the disk. *)
View == <<store, IF Fault("crash") \/ Fault("flush") THEN disk ELSE <<>>,
          given, offered, net, clock, sentAt, dropped, unread, arrivals>>

Never == -1
Nobody == ""
Past == "past"  \* any node before it was wiped: its frames may still arrive, but nothing reaches it

(* A copy's `via` is the peer it came from, until it is flushed. *)
Copy(state, born, via) == [state |-> state, born |-> born, via |-> via]
None == Copy("NONE", 0, Nobody)

Frame(kind, n, p, m, age) == [kind |-> kind, from |-> n, to |-> p, mail |-> m, age |-> age]

State(n, m) == store[n][m].state
Age(n, m) == clock - store[n][m].born
Known(n, m) == State(n, m) # "NONE"
HasBody(n, m) == State(n, m) \in {"CARRIED", "RELEASED", "INBOX", "SPARE"}  \* only Spread.tla makes a SPARE
Flushed(n, m) == store[n][m].via = Nobody
FirstState(n, m) == IF n = To[m] THEN "INBOX" ELSE "CARRIED"

Records(n) == Cardinality({m \in Mail : Known(n, m)})
WithinQuota(n) == Cardinality({m \in Mail : HasBody(n, m)}) < MaxBodies /\ Records(n) < MaxRecords

(* Room beyond the quota, for a node's own inbox alone. *)
Reserve == IF MaxBodies = 0 \/ Bug = "no_reserve" THEN 0 ELSE IF MaxBodies < 10 THEN 1 ELSE MaxBodies \div 10
WithinReserve(n) ==
    Cardinality({m \in Mail : State(n, m) = "INBOX"}) < Reserve /\ Records(n) < MaxRecords + Reserve

HasRoom(n, m) == WithinQuota(n) \/ (n = To[m] /\ WithinReserve(n))

(* A node purges before it does anything else. *)
KeptFor(n, m) ==
    IF n = To[m] /\ State(n, m) = "CLOSED" /\ Bug # "no_grace" THEN Lifetime + Grace
    ELSE IF Bug = "purge_late" THEN Lifetime + 1
    ELSE IF Bug = "purge_early" THEN Lifetime - 1
    ELSE Lifetime
Overdue(n, m) == Known(n, m) /\ Age(n, m) > KeptFor(n, m)
Purged(n) == \A m \in Mail : ~Overdue(n, m)

InInbox(m) ==
    /\ State(To[m], m) = "INBOX" /\ ~Overdue(To[m], m)
    /\ Flushed(To[m], m) \/ Bug = "show_before_flush"

-----------------------------------------------------------------------------
(* The two decisions. *)

MayOffer(state, p, m) ==
    \/ state = "CARRIED"
    \/ state \in {"RELEASED", "SPARE"} /\ p = To[m] /\ Bug # "released_is_silent"
    \/ state = "CLOSED" /\ Bug = "offer_closed"

MayAck(n, p, m) ==
    \/ /\ Known(n, m) /\ Flushed(n, m)
       /\ \/ n = To[m]
          \/ State(n, m) = "CARRIED" /\ (<<n, p, m>> \in given \/ Bug = "ack_any_duplicate")
    \/ Bug = "ack_before_flush" /\ store[n][m].via = p
    \/ Bug = "ack_unless_offered" /\ State(n, m) = "CARRIED" /\ Flushed(n, m) /\ <<n, p, m>> \notin offered

-----------------------------------------------------------------------------
(* Changes to a store. *)

(* An offer is forgotten as soon as it could no longer be made. *)
StillOffered(records, n, copies) == {r \in records : r[1] = n => MayOffer(copies[r[3]].state, r[2], r[3])}

Write(n, copies, records) ==
    /\ store' = [store EXCEPT ![n] = copies]
    /\ offered' = StillOffered(records, n, copies)

(* A node's own mail that comes back to it is no first copy, whatever its store says. *)
EarnsAck(n, m, copy) ==
    copy.state = "CARRIED" /\ copy.via \in Node /\ (n # From[m] \/ Bug = "ack_own_mail")

Commit(n, copies, read) ==
    LET saved == [m \in Mail |-> [copies[m] EXCEPT !.via = Nobody]]
        new == {m \in Mail : EarnsAck(n, m, copies[m])}
        arrived == {m \in Mail : copies[m].state = "INBOX" /\ ~(Known(n, m) /\ Flushed(n, m))}
    IN  /\ Write(n, saved, offered)
        /\ disk' = [disk EXCEPT ![n] = saved]
        /\ given' = given \cup {<<n, copies[m].via, m>> : m \in new}
        /\ unread' = (unread \cup arrived) \ read

With(n, m, state) == [store[n] EXCEPT ![m].state = state]
Without(n, m) == [store[n] EXCEPT ![m] = None]
NoteDropped(n, m) == dropped' = IF State(n, m) = "CARRIED" THEN dropped \cup {m} ELSE dropped

-----------------------------------------------------------------------------
(* What a node does. *)

Send(m) ==
    LET n == From[m]
        copies == [store[n] EXCEPT ![m] = Copy(FirstState(n, m), clock, Nobody)]
    IN  /\ sentAt[m] = Never /\ Purged(n) /\ HasRoom(n, m)
        /\ IF Bug = "send_before_flush"
           THEN Write(n, copies, offered) /\ UNCHANGED <<disk, given, unread>>
           ELSE Commit(n, copies, {})
        /\ sentAt' = [sentAt EXCEPT ![m] = clock]
        /\ UNCHANGED <<net, clock, dropped>>

Transmit(n, p, m) ==
    /\ MayOffer(State(n, m), p, m) /\ p # n /\ Flushed(n, m) /\ Purged(n)
    /\ Bug = "offer_once" => <<n, p, m>> \notin offered
    /\ net' = net \cup {Frame("mail", n, p, m, Age(n, m) + IF Bug = "age_each_hop" THEN 1 ELSE 0)}
    /\ offered' = offered \cup {<<n, p, m>>}
    /\ UNCHANGED <<store, disk, given, clock, sentAt, dropped, unread>>

(* Also a resend. *)
Offer(n, p, m) == <<n, p, m>> \notin given /\ Transmit(n, p, m)

(* To an address that has not yet said who it is, and is a second way to the giver. *)
OfferBlind(n, p, m) == <<n, p, m>> \in given /\ Transmit(n, p, m)

Unknown(f) == f.kind = "mail" /\ ~Known(f.to, f.mail) /\ Purged(f.to)

(* A node cannot see time spent in flight, but adds the time spent on reassembly. *)
ArrivalAges(f) == {f.age} \cup f.age..(clock - sentAt[f.mail])

Receive(f, age) ==
    /\ Unknown(f) /\ HasRoom(f.to, f.mail)
    /\ age <= Lifetime \/ Bug = "store_expired"
    /\ store' = [store EXCEPT ![f.to][f.mail] = Copy(FirstState(f.to, f.mail), clock - age, f.from)]
    /\ UNCHANGED <<disk, given, offered, net, clock, sentAt, dropped, unread>>

Reply(kind, f) == net' = IF f.from = Past THEN net ELSE net \cup {Frame(kind, f.to, f.from, f.mail, 0)}

(* With the fault "full", mail outside the model may fill a store at any moment. *)
Refuse(f) ==
    /\ Unknown(f) /\ (~HasRoom(f.to, f.mail) \/ Fault("full"))
    /\ IF Bug = "ack_when_full" THEN Reply("ack", f) ELSE UNCHANGED net
    /\ UNCHANGED <<store, disk, given, offered, clock, sentAt, dropped, unread>>

Flush(n) ==
    /\ store[n] # disk[n] /\ Purged(n)
    /\ Commit(n, store[n], {})
    /\ UNCHANGED <<net, clock, sentAt, dropped>>

(* The reply to a first copy, once it is flushed, or to a duplicate. *)
Ack(f) ==
    /\ f.kind = "mail" /\ MayAck(f.to, f.from, f.mail) /\ Purged(f.to)
    /\ Reply("ack", f)
    /\ UNCHANGED <<store, disk, given, offered, clock, sentAt, dropped, unread>>

(* The optional reply to a duplicate that gets no ack. *)
Holding(f) ==
    /\ f.kind = "mail" /\ Known(f.to, f.mail) /\ Flushed(f.to, f.mail) /\ Purged(f.to)
    /\ ~MayAck(f.to, f.from, f.mail)
    /\ Reply("holding", f)
    /\ UNCHANGED <<store, disk, given, offered, clock, sentAt, dropped, unread>>

Answers(f, kind) == f.kind = kind /\ <<f.to, f.from, f.mail>> \in offered /\ Purged(f.to)

Settle(f, state) ==
    /\ Write(f.to, With(f.to, f.mail, state), offered \ {<<f.to, f.from, f.mail>>})
    /\ UNCHANGED <<disk, given, net, clock, sentAt, dropped, unread>>

(* A carrier's ack. *)
Release(f, mode) ==
    /\ Answers(f, "ack") /\ f.from # To[f.mail]
    /\ Settle(f, IF mode = "CUSTODY" \/ Bug = "epidemic_releases" THEN "RELEASED" ELSE "CARRIED")

(* The recipient's ack. *)
Close(f) == Answers(f, "ack") /\ f.from = To[f.mail] /\ Settle(f, "CLOSED")

(* A Holding frame ends the resends, and is no ack. *)
Desist(f) ==
    /\ Answers(f, "holding")
    /\ Settle(f, IF Bug = "holding_releases" THEN "RELEASED" ELSE State(f.to, f.mail))

(* At the recipient, this is the only step that means the mail was read. *)
Done(n, m) ==
    /\ HasBody(n, m) /\ Flushed(n, m) /\ Purged(n)
    /\ LET read == IF n = To[m] THEN {m} ELSE {}
       IN  IF Bug = "done_before_flush"
           THEN Write(n, With(n, m, "CLOSED"), offered) /\ unread' = unread \ read /\ UNCHANGED <<disk, given>>
           ELSE Commit(n, With(n, m, "CLOSED"), read)
    /\ NoteDropped(n, m)
    /\ UNCHANGED <<net, clock, sentAt>>

Trim(n, m) ==
    /\ State(n, m) \in {"CARRIED", "RELEASED"} \/ (Bug = "trim_inbox" /\ State(n, m) = "INBOX")
    /\ Flushed(n, m) /\ Purged(n)
    /\ Write(n, IF Bug = "trim_without_stub" THEN Without(n, m) ELSE With(n, m, "CLOSED"), offered)
    /\ NoteDropped(n, m)
    /\ UNCHANGED <<disk, given, net, clock, sentAt, unread>>

(* The `Expired` event. *)
ReportsExpiry(n, m) == State(n, m) = "INBOX" /\ Bug # "silent_expiry"

Expire(n, m) ==
    /\ Overdue(n, m)
    /\ Write(n, IF State(n, m) = "INBOX" THEN With(n, m, "CLOSED") ELSE Without(n, m), offered)
    /\ unread' = IF ReportsExpiry(n, m) THEN unread \ {m} ELSE unread
    /\ UNCHANGED <<disk, given, net, clock, sentAt, dropped>>

-----------------------------------------------------------------------------
(* What happens to a node. *)

(* The ages at nodes that are switched off stand still, and so are understated. *)
Tick(ticks, off) ==
    LET Shift(stores) ==
            [n \in Node |-> [m \in Mail |->
                IF n \in off /\ stores[n][m].state # "NONE"
                THEN [stores[n][m] EXCEPT !.born = @ + ticks] ELSE stores[n][m]]]
    IN  /\ clock' = clock + ticks /\ store' = Shift(store) /\ disk' = Shift(disk)
        /\ UNCHANGED <<given, offered, net, sentAt, dropped, unread>>

Lose(f) == net' = net \ {f} /\ UNCHANGED <<store, disk, given, offered, clock, sentAt, dropped, unread>>

Erase(records) ==
    /\ given' = given \ records /\ offered' = offered \ records
    /\ UNCHANGED <<store, disk, net, clock, sentAt, dropped, unread>>

(* A contact ends for n. Its peer need not notice. *)
Part(n, p) == Erase({<<n, p, m>> : m \in Mail})

(* A table overflows. *)
Forget(record) == Erase({record})

(* The new copies go. Some stores also undo all else since the last flush. *)
FlushFails(n, undo) ==
    /\ store[n] # disk[n]
    /\ LET older == [m \in Mail |-> IF Flushed(n, m) THEN store[n][m] ELSE None]
       IN  Write(n, IF undo THEN disk[n] ELSE older, offered)
    /\ UNCHANGED <<disk, given, net, clock, sentAt, dropped, unread>>

Crash(n) ==
    /\ store' = [store EXCEPT ![n] = disk[n]]
    /\ given' = {r \in given : r[1] # n} /\ offered' = {r \in offered : r[1] # n}
    /\ UNCHANGED <<disk, net, clock, sentAt, dropped, unread>>

(* n starts again with an empty store and the same id. That excuses the mail *)
(* that it had in custody, or that had arrived there, and no other.          *)
LoseStore(n, stores, stillGiven) ==
    LET empty == [m \in Mail |-> None]
        lost == {m \in Mail : Flushed(n, m) /\ IF n = To[m] THEN Known(n, m) ELSE State(n, m) = "CARRIED"}
    IN  /\ store' = [stores EXCEPT ![n] = empty] /\ disk' = [disk EXCEPT ![n] = empty]
        /\ given' = {r \in stillGiven : r[1] # n} /\ offered' = {r \in offered : r[1] # n}
        /\ dropped' = dropped \cup lost /\ unread' = {m \in unread : To[m] # n}
        /\ UNCHANGED <<clock, sentAt>>

(* On a transport that lets frames and contacts outlive the wipe. Safe only *)
(* for a node that carries nothing but its own mail.                        *)
WipeUnnoticed(n) == LoseStore(n, store, given) /\ UNCHANGED net

(* On a transport that does its duty: no contact spans a restart. Peers may *)
(* go on hearing the earlier life for a while, and heed its acks. But no    *)
(* earlier frame reaches n, and what it gave before earns it no ack now.    *)
Wipe(n) ==
    LET Giver(p) == IF p = n THEN Past ELSE p
        left == {f \in net : f.to # n \/ Bug = "frames_outlive_wipe"}
    IN  /\ LoseStore(n, [p \in Node |-> [m \in Mail |-> [store[p][m] EXCEPT !.via = Giver(@)]]],
                     {r \in given : r[2] # n \/ Bug = "given_outlives_wipe"})
        /\ net' = {IF f.kind \in {"mail", "spare"} THEN [f EXCEPT !.from = Giver(@)] ELSE f : f \in left}

-----------------------------------------------------------------------------
Init ==
    /\ store = [n \in Node |-> [m \in Mail |-> None]] /\ disk = store
    /\ given = {} /\ offered = {} /\ net = {} /\ clock = 0
    /\ sentAt = [m \in Mail |-> Never] /\ dropped = {} /\ unread = {} /\ arrivals = [m \in Mail |-> 0]
    /\ last = <<"Init">>

Step(step) ==
    /\ arrivals' = [m \in Mail |->
        IF step[1] \in {"Wipe", "WipeUnnoticed"} /\ step[2] = To[m] THEN 0
        ELSE IF InInbox(m)' /\ ~InInbox(m) THEN arrivals[m] + 1 ELSE arrivals[m]]
    /\ Log(step)

MayBeOff == IF Fault("off") THEN SUBSET {n \in Node : \E m \in Mail : Known(n, m)} ELSE {{}}

(* Time runs from the first message until the recipient's stub can have gone. *)
TimeLeft == clock <= Lifetime + Grace /\ \E m \in Mail : sentAt[m] # Never

(* Dropping carried mail voids the custody invariant, so it is a fault of its own. *)
MayLetGo(n, m) == State(n, m) = "CARRIED" => Fault("drop")

(* The steps that only add to `net` and `offered`. *)
Speak ==
    \/ \E n, p \in Node, m \in Mail :
        Offer(n, p, m) /\ (net' # net \/ offered' # offered) /\ Step(<<"Offer", n, p, m>>)
    \/ Fault("blind") /\ \E r \in given :
        /\ OfferBlind(r[1], r[2], r[3]) /\ (net' # net \/ offered' # offered)
        /\ Step(<<"OfferBlind", r[1], r[2], r[3]>>)
    \/ \E f \in net :
        \/ Ack(f) /\ net' # net /\ Step(<<"Ack", f>>)
        \/ Fault("holding") /\ Holding(f) /\ net' # net /\ Step(<<"Holding", f>>)

Act ==
    \/ \E m \in Mail : Send(m) /\ Step(<<"Send", From[m], To[m], m>>)
    \/ \E f \in {g \in net : Unknown(g)} :
        \/ \E age \in ArrivalAges(f) : Receive(f, age) /\ Step(<<"Receive", f, age>>)
        \/ Refuse(f) /\ Step(<<"Refuse", f>>)
    \/ \E f \in {g \in net : g.kind \in {"ack", "holding"}} :
        \/ \E mode \in Modes[f.to] : Release(f, mode) /\ Step(<<"Release", f, mode>>)
        \/ Close(f) /\ Step(<<"Close", f>>)
        \/ Desist(f) /\ Step(<<"Desist", f>>)
    \/ \E n \in Node : Flush(n) /\ Step(<<"Flush", n>>)

Suffer ==
    \/ Fault("loss") /\ \E f \in net : Lose(f) /\ Step(<<"Lose", f>>)
    \/ Fault("part") /\ \E r \in given \cup offered : Part(r[1], r[2]) /\ Step(<<"Part", r[1], r[2]>>)
    \/ Fault("forget") /\ \E r \in given \cup offered : Forget(r) /\ Step(<<"Forget", r[1], r[2], r[3]>>)
    \/ Fault("crash") /\ \E n \in Node : Crash(n) /\ Step(<<"Crash", n>>)
    \/ Fault("wipe") /\ \E n \in Node : Wipe(n) /\ Step(<<"Wipe", n>>)
    \/ Fault("wipe-sender") /\ \E n \in Node :
        (\A m \in Mail : From[m] = n) /\ WipeUnnoticed(n) /\ Step(<<"WipeUnnoticed", n>>)
    \/ Fault("flush") /\ \E n \in Node, undo \in BOOLEAN :
        FlushFails(n, undo) /\ Step(<<"FlushFails", n, undo>>)
    \/ Fault("trim") /\ \E n \in Node, m \in Mail : MayLetGo(n, m) /\ Trim(n, m) /\ Step(<<"Trim", n, m>>)
    \/ Fault("done") /\ \E n \in Node, m \in Mail : MayLetGo(n, m) /\ Done(n, m) /\ Step(<<"Done", n, m>>)
    \/ Fault("expiry") /\ \E n \in Node, m \in Mail : Expire(n, m) /\ Step(<<"Expire", n, m>>)
    \/ Fault("expiry") /\ TimeLeft /\ \E off \in MayBeOff : Tick(1, off) /\ Step(<<"Tick", off>>)

Next == Speak \/ Act \/ Suffer

Spec == Init /\ [][Next]_<<vars, arrivals, last>>

(* A smaller search of the same stores. No rule is disabled by a frame or  *)
(* an offer record being there, so a fleet that has said all it may can    *)
(* copy any run of one that has said less.                                 *)
EagerSpec == Init /\ [][IF ENABLED Speak THEN Speak ELSE Act \/ Suffer]_<<vars, arrivals, last>>

-----------------------------------------------------------------------------
(* What must hold. *)

Within(m, ticks) == sentAt[m] # Never /\ clock - sentAt[m] <= ticks

(* The custody invariant. *)
AlwaysHeld ==
    \A m \in Mail \ dropped :
        Within(m, Lifetime) => Known(To[m], m) \/ \E n \in Node : State(n, m) = "CARRIED"

ArrivesOnce == \A m \in Mail : Within(m, Lifetime + Grace) => arrivals[m] <= 1

(* Arriving is not being read. Mail leaves the inbox by `done`, or with its expiry reported. *)
NeverLeavesInSilence == \A m \in unread : State(To[m], m) = "INBOX"

ExpiredNeverShown == \A m \in Mail : InInbox(m) => Age(To[m], m) <= Lifetime

ExpiredNeverOffered == \A f \in net : f.age <= Lifetime

AgesAreLowerBounds == \A n \in Node, m \in Mail : Known(n, m) => Age(n, m) <= clock - sentAt[m]

ExpiredNeverStored ==
    [][\A n \in Node, m \in Mail : Flushed(n, m) /\ ~Flushed(n, m)' => Age(n, m)' <= Lifetime]_vars

ClosedNeverOffered ==
    [][last'[1] \in {"Offer", "OfferBlind"} => State(last'[2], last'[4]) \in {"CARRIED", "RELEASED", "SPARE"}]_<<vars, last>>
=============================================================================
