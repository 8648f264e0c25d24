------------------------------ MODULE Bookmark ------------------------------
(* "Bookmarks" in docs/sync.md, in one direction: a offers its log, and b  *)
(* keeps a bookmark in it. Both flush lazily.                              *)
(*                                                                         *)
(* Frames are lost, delayed past any fault, and reordered. A request is    *)
(* handled as it is sent, since a late one only gets a later answer. The   *)
(* faults are counted, so that the search ends.                            *)
(*                                                                         *)
(* A place is `whole` if a passed over nothing up to it. On the wire that  *)
(* is a second number for the same log.                                    *)
EXTENDS Journal, Naturals, Sequences, FiniteSets

CONSTANTS Facts, Unwanted, MostFaults, InFlight, Bug

VARIABLES
    log, flushed, name,  \* a's facts in order, how many are on disk, and the log's number
    common,              \* for each earlier log, the last serial that it has in common with this one
    view,                \* a's contact: b's nonce, the facts accounted for and passed over, and `held`
    shared,              \* the facts that a counts as shared
    mem, disk,           \* b's store: facts, bookmark, and the facts that it does not want
    backup, nonce,
    everFlushed,         \* by b; only the properties read it
    net, faults

ofA == <<log, flushed, name, common, view, shared>>
ofB == <<mem, disk, backup, nonce, everFlushed>>
vars == <<ofA, ofB, net, faults>>
View == vars

Nowhere == [log |-> 0, serial |-> 0, whole |-> TRUE]
Empty == [facts |-> {}, mark |-> Nowhere, unwanted |-> Unwanted]
Met(n) == [nonce |-> n, has |-> {}, passed |-> {}, held |-> Nowhere]
UpTo(serial) == {log[i] : i \in {j \in DOMAIN log : j <= serial}}
Least(x, y) == IF x < y THEN x ELSE y
SerialAt(at) ==
    IF at.log \in DOMAIN common /\ Bug # "earlier_log_counts_in_full" THEN Least(at.serial, common[at.log]) ELSE at.serial
Send(f) == Cardinality(net) < InFlight /\ net' = net \cup {f}
Take(f, kind) == f.kind = kind /\ net' = net \ {f}
Fault == faults < MostFaults /\ faults' = faults + 1

Learn(fact) ==
    /\ fact \notin UpTo(Len(log)) /\ log' = Append(log, fact)
    /\ UNCHANGED <<flushed, name, common, view, shared, ofB, net, faults>>

FlushLog == flushed < Len(log) /\ flushed' = Len(log) /\ UNCHANGED <<log, name, common, view, shared, ofB, net, faults>>

FlushStore ==
    /\ disk' = mem /\ everFlushed' = everFlushed \cup mem.facts
    /\ UNCHANGED <<ofA, mem, backup, nonce, net, faults>>

SendDigest ==
    /\ Send([kind |-> "Digest", nonce |-> nonce, unwanted |-> mem.unwanted])
    /\ UNCHANGED <<ofA, ofB, faults>>

HearDigest(f) ==
    /\ Take(f, "Digest")
    /\ LET kept == IF Bug = "progress_outlives_nonce" THEN [view EXCEPT !.nonce = f.nonce] ELSE Met(f.nonce)
       IN  view' = [(IF f.nonce = view.nonce THEN view ELSE kept) EXCEPT !.passed = f.unwanted]
    /\ UNCHANGED <<log, flushed, name, common, shared, ofB, faults>>

(* b stores some facts, and shows that it has some, or has trimmed them:   *)
(* by an Answer, an ack or a Digest. `asked` is the nonce that a then had. *)
Answer(stored, shown, asked) ==
    /\ mem' = [mem EXCEPT !.facts = @ \cup stored]
    /\ shown \subseteq mem'.facts \cup (mem.unwanted \cap everFlushed)
    /\ Send([kind |-> "Answer", facts |-> shown, nonce |-> asked])
    /\ UNCHANGED <<ofA, disk, backup, nonce, everFlushed, faults>>

(* An Offer and a Pack in one. *)
Pack(fact) ==
    /\ view.nonce # 0 /\ fact \in UpTo(Len(log)) \ (view.has \cup view.passed \cup UpTo(view.held.serial))
    /\ Answer({fact}, {fact}, view.nonce)

HearAnswer(f) ==
    /\ Take(f, "Answer")
    /\ view' = IF f.nonce = view.nonce \/ Bug = "count_late_answers" THEN [view EXCEPT !.has = @ \cup f.facts] ELSE view
    /\ shared' = IF Bug = "answer_shares" THEN shared \cup f.facts ELSE shared
    /\ UNCHANGED <<log, flushed, name, common, ofB, faults>>

MayBeWhole(serial) == Bug = "passed_over_shares" \/ UpTo(serial) \subseteq view.has \cup shared

SendOffered(serial, whole) ==
    /\ view.nonce # 0 /\ UpTo(serial) \ UpTo(view.held.serial) \subseteq view.has \cup view.passed
    /\ serial <= flushed \/ Bug = "offer_unflushed_log"
    /\ whole => MayBeWhole(serial)
    /\ Send([kind |-> "Offered", nonce |-> view.nonce, at |-> [log |-> name, serial |-> serial, whole |-> whole]])
    /\ UNCHANGED <<ofA, ofB, faults>>

HearOffered(f) ==
    LET isBehind == f.at.log = mem.mark.log /\ f.at.whole = mem.mark.whole /\ f.at.serial < mem.mark.serial
        counts == (f.nonce = nonce \/ Bug = "offered_under_any_nonce") /\ ~isBehind
    IN  /\ Take(f, "Offered")
        /\ mem' = IF counts THEN [mem EXCEPT !.mark = f.at] ELSE mem
        /\ disk' = IF counts /\ Bug = "bookmark_before_facts" THEN [disk EXCEPT !.mark = f.at] ELSE disk
        /\ UNCHANGED <<ofA, backup, nonce, everFlushed, faults>>

(* A reply follows a flush. *)
SendHeld ==
    /\ mem.mark # Nowhere /\ (disk = mem \/ Bug = "held_before_flush")
    /\ Send([kind |-> "Held", nonce |-> nonce, at |-> mem.mark])
    /\ UNCHANGED <<ofA, ofB, faults>>

HearHeld(f) ==
    LET at == [f.at EXCEPT !.log = name, !.serial = SerialAt(f.at)]
        counts == f.nonce = view.nonce \/ Bug = "held_under_any_nonce"
    IN  /\ Take(f, "Held")
        /\ view' = IF counts THEN [view EXCEPT !.held = at] ELSE view
        /\ shared' = IF at.whole THEN shared \cup UpTo(at.serial) ELSE shared
        /\ UNCHANGED <<log, flushed, name, common, ofB, faults>>

Lose(f) == net' = net \ {f} /\ UNCHANGED <<ofA, ofB, faults>>

(* A failed flush at a, or the end of the contact there. *)
LoseLog ==
    /\ Fault /\ log' = SubSeq(log, 1, flushed) /\ view' = Met(0)
    /\ UNCHANGED <<flushed, name, common, shared, ofB, net>>

(* A start of a, which cannot tell its own card from an older image of it. With 0 it is a wipe. *)
RestoreLog(serial) ==
    /\ Fault /\ serial <= flushed /\ log' = SubSeq(log, 1, serial) /\ flushed' = serial /\ view' = Met(0)
    /\ IF Bug = "log_outlives_restore" THEN UNCHANGED <<name, common>>
       ELSE name' = name + 1 /\ common' = Append([n \in DOMAIN common |-> Least(common[n], serial)], serial)
    /\ UNCHANGED <<shared, ofB, net>>

Unflushed == (mem.facts \cup (mem.unwanted \ disk.unwanted)) \ disk.facts

(* The same at b. If any facts came since its last flush, it needs a fresh nonce. *)
LoseStore(fresh) ==
    /\ Fault /\ mem' = disk /\ nonce' = fresh
    /\ fresh > nonce \/ (fresh = nonce /\ (Unflushed = {} \/ Bug = "lose_in_silence"))
    /\ UNCHANGED <<ofA, disk, backup, everFlushed, net>>

(* As when a contact begins. *)
Renew == Fault /\ nonce' = nonce + 1 /\ UNCHANGED <<ofA, mem, disk, backup, everFlushed, net>>

(* Until this, the backup is an empty card. It counts as a fault only to keep the search small. *)
BackUp == Fault /\ faults' < MostFaults /\ backup' = disk /\ UNCHANGED <<ofA, mem, disk, nonce, everFlushed, net>>

RestoreStore(image) ==
    /\ Fault /\ mem' = image /\ disk' = image /\ nonce' = nonce + 1
    /\ UNCHANGED <<ofA, backup, everFlushed, net>>

(* Trimming drops what b does not want back. *)
TrimStore(fact) ==
    /\ Fault /\ fact \in mem.facts /\ mem' = [mem EXCEPT !.facts = @ \ {fact}, !.unwanted = @ \cup {fact}]
    /\ everFlushed' = everFlushed \cup {fact}  \* As good as flushed and then trimmed.
    /\ UNCHANGED <<ofA, disk, backup, nonce, net>>

(* What b wants comes from its settings, so no lost flush takes it back. Nor may one bring back the bookmark. *)
WantMore ==
    /\ Fault /\ nonce' = nonce + 1
    /\ mem' = [mem EXCEPT !.unwanted = {}, !.mark = IF Bug = "bookmark_outlives_wants" THEN @ ELSE Nowhere]
    /\ disk' = [disk EXCEPT !.unwanted = {}, !.mark = IF Bug = "lost_flush_remembers" THEN @ ELSE mem'.mark]
    /\ UNCHANGED <<ofA, backup, everFlushed, net>>

-----------------------------------------------------------------------------
Init ==
    /\ log = <<>> /\ flushed = 0 /\ name = 1 /\ common = <<>> /\ view = Met(0) /\ shared = {}
    /\ mem = Empty /\ disk = Empty /\ backup = Empty /\ nonce = 1 /\ everFlushed = {}
    /\ net = {} /\ faults = 0 /\ last = <<"Init">>

Next ==
    \/ \E fact \in Facts : Learn(fact) /\ Log(<<"LearnFact", fact>>)
    \/ FlushLog /\ Log(<<"FlushLog">>)
    \/ FlushStore /\ Log(<<"FlushStore">>)
    \/ SendDigest /\ Log(<<"SendNonce", nonce>>)
    \/ \E fact \in Facts : Pack(fact) /\ Log(<<"PackFact", fact>>)
    \/ \E serial \in (view.held.serial + 1)..Len(log) :
        SendOffered(serial, MayBeWhole(serial)) /\ Log(<<"SendOffered", serial>>)
    \/ SendHeld /\ Log(<<"SendHeld", mem.mark.serial>>)
    \/ \E f \in net :
        \/ HearDigest(f) /\ Log(<<"TakeNonce", f.nonce>>)
        \/ HearAnswer(f) /\ Log(<<"TakeAnswer", f.facts>>)
        \/ HearOffered(f) /\ Log(<<"TakeOffered", f.at.serial>>)
        \/ HearHeld(f) /\ Log(<<"TakeHeld", f.at.serial>>)
        \/ Lose(f) /\ Log(<<"LoseFrame", f.kind>>)
    \/ LoseLog /\ Log(<<"LoseLog">>)
    \/ \E serial \in 0..Len(log) : RestoreLog(serial) /\ Log(<<"RestoreLog", serial>>)
    \/ \E fresh \in {nonce, nonce + 1} : mem # disk /\ LoseStore(fresh) /\ Log(<<"LoseStore">>)
    \/ Renew /\ Log(<<"RenewNonce">>)
    \/ BackUp /\ Log(<<"BackUpStore">>)
    \/ RestoreStore(backup) /\ Log(<<"RestoreStore">>)
    \/ \E fact \in Facts : TrimStore(fact) /\ Log(<<"TrimStore", fact>>)
    \/ mem.unwanted # {} /\ WantMore /\ Log(<<"WantMore">>)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
SharedWasFlushed == shared \subseteq everFlushed

Needs(serial) == UpTo(serial) \ (mem.facts \cup mem.unwanted) # {}

(* Neither b's bookmark nor, once a has b's nonce, what a has heard of it, covers a fact that b lacks and wants. *)
SkipsNothingWanted ==
    /\ ~Needs(SerialAt(mem.mark))
    /\ view.nonce = nonce => ~Needs(view.held.serial)
=============================================================================
