------------------------------- MODULE Order -------------------------------
(* One sender's mail on one topic, and the order in which its recipient    *)
(* hands it out, as docs/receipts.md gives it. Messages are known by the   *)
(* order in which they were written, which the recipient cannot see.       *)
(* Letters and cancels arrive in any order, or never. A page is a stream.  *)
EXTENDS Integers, Sequences, FiniteSets, Journal

CONSTANTS
    Letters,  \* how many are written
    Budget,   \* how many unusual steps may happen: "urgent", "replace", "cancel", "expire", "restart", "wipe" or "timeout"
    Bug

VARIABLES
    letters,  \* each has a stream, a number, a kind, and its predecessor or 0
    stream,
    called,   \* what the sender has cancelled, or lost to a wipe
    cancels,  \* the first kind alone
    expired,  \* what has expired with no word, and will never come
    notes,    \* <<a cancel, an expired message that it marks 4>>
    come,     \* the letters that the recipient has opened
    void,     \* what it has been told to drop
    passed,
    queue,    \* what waits for a program
    shown,    \* all that has ever been in the queue
    behind,   \* <<a message in the queue, one that was shown before it, or has jumped it>>
    handed,   \* what a program got: <<message, whether it said late, whether it was behind a later one>>
    spent     \* the unusual steps so far

vars == <<letters, stream, called, cancels, expired, notes, come, void, passed, queue, shown, behind, handed, spent>>
View == <<letters, stream, called, cancels, expired, notes, come, void, passed, queue, shown, behind, handed,
          Len(spent), \E i \in DOMAIN spent : spent[i] = "timeout">>

Written == DOMAIN letters
Max(set) == CHOOSE m \in set : \A k \in set : k <= m
Spend(fault) == Len(spent) < Budget /\ spent' = Append(spent, fault)
Stream(m) == letters[m].stream
Number(m) == letters[m].number
IsUrgent(m) == letters[m].kind = "urgent"

-----------------------------------------------------------------------------
(* The sender. *)

AtSender == UNCHANGED <<come, void, passed, queue, shown, behind, handed>>

(* It may or may not have heard that all of them have arrived, or that the last was done in its turn. *)
Predecessors ==
    LET live == Written \ (called \cup expired)
        heard == IF Bug = "last_one_arrived" THEN Max(live) \in come ELSE live \subseteq come
        isDone == ~IsUrgent(Max(live)) /\ \E i \in DOMAIN handed : handed[i][1] = Max(live)
    IN  IF live = {} THEN {0} ELSE {Max(live)} \cup IF heard \/ isDone THEN {0} ELSE {}

Write(kind, follows) ==
    /\ Len(letters) < Letters /\ IF kind = "plain" THEN UNCHANGED spent ELSE Spend(kind)
    /\ letters' = Append(letters, [stream |-> stream, kind |-> kind, follows |-> follows,
                                   number |-> Cardinality({m \in Written : Stream(m) = stream}) + 1])
    /\ called' = IF kind = "replace" THEN Written ELSE called
    /\ cancels' = IF kind = "replace" THEN cancels \cup (Written \ called) ELSE cancels
    /\ AtSender /\ UNCHANGED <<stream, expired, notes>>

CallBack(m) ==
    /\ m \notin called /\ Spend("cancel") /\ called' = called \cup {m} /\ cancels' = cancels \cup {m}
    /\ notes' = notes \cup {<<m, k>> : k \in {k \in expired : Stream(k) = Stream(m) /\ k < m}}
    /\ AtSender /\ UNCHANGED <<letters, stream, expired>>

Expire(m) ==
    /\ m \notin come \cup expired /\ Spend("expire") /\ expired' = expired \cup {m}
    /\ AtSender /\ UNCHANGED <<letters, stream, called, cancels, notes>>

NewStream(fault) ==
    /\ Len(letters) < Letters /\ \E m \in Written : Stream(m) = stream
    /\ Spend(fault) /\ stream' = stream + 1 /\ called' = IF fault = "wipe" THEN Written ELSE called
    /\ AtSender /\ UNCHANGED <<letters, cancels, expired, notes>>

-----------------------------------------------------------------------------
(* The recipient. *)

AtRecipient == UNCHANGED <<letters, stream, called, cancels, expired, notes>>

(* Stamps never fall, and rise from one stream to the next. At worst they stand still within one. *)
Stamp(m) == Stream(m)
Earlier(k, m) == IF Stream(k) = Stream(m) THEN Number(k) < Number(m) ELSE Stamp(k) < Stamp(m)

Replaces(r, m) ==
    /\ letters[r].kind = "replace"
    /\ \/ Stream(m) = Stream(r) /\ Number(m) < Number(r)
       \/ LET p == letters[r].follows IN p # 0 /\ Stream(m) = Stream(p) /\ Number(m) <= Number(p)

IsDue(m, here, dropped, done) ==
    IF m \in here
    THEN \/ letters[m].follows \in done \cup {0} \/ letters[m].kind = "replace"
         \/ Bug = "urgent_passes" /\ IsUrgent(m)
    ELSE /\ m \in dropped /\ Bug # "cancel_never_passes"
         /\ Bug = "cancel_passes" \/ \A k \in Written : Stream(k) = Stream(m) /\ Number(k) < Number(m) => k \in done

(* Passing a letter first passes the earlier ones that are here by then. One that comes later may still wait. *)
WithEarlier(set, here) == set \cup {k \in here : \E m \in set \cap here : Earlier(k, m)}

RECURSIVE Closure(_, _, _)
Closure(here, dropped, done) ==
    LET more == done \cup WithEarlier({m \in Written \ done : IsDue(m, here, dropped, done)}, here)
    IN  IF more = done THEN done ELSE Closure(here, dropped, more)

InTurn(set) == SelectSeq([m \in Written |-> m], LAMBDA m : m \in set)

Settle(here, dropped, overdue) ==
    /\ come' = here /\ void' = dropped /\ passed' = Closure(here, dropped, passed \cup WithEarlier(overdue, here))
    /\ LET rush == {m \in here \ come : IsUrgent(m)}
           ready == {m \in (passed' \cap here) \ passed : ~IsUrgent(m)}
           all == SelectSeq(queue, IsUrgent) \o InTurn(rush)
                      \o SelectSeq(queue, LAMBDA m : ~IsUrgent(m)) \o InTurn(ready)
           waits == {all[i] : i \in DOMAIN all} \ dropped
       IN  /\ queue' = SelectSeq(all, LAMBDA m : m \notin dropped) /\ shown' = shown \cup waits
           /\ behind' = {pair \in behind : pair[1] \in waits} \cup ((waits \ shown) \X shown)
                             \cup ({m \in waits : ~IsUrgent(m)} \X (rush \ dropped))
    /\ AtRecipient /\ UNCHANGED handed

(* What a replacing letter calls back is known only by its topic, so only once it has come. *)
Come(m) ==
    LET here == come \cup {m}
    IN  /\ m \notin come \cup void \cup expired /\ UNCHANGED spent
        /\ Settle(here, void \cup {k \in here : \E r \in here : Replaces(r, k)}, {})

(* A mark 4 gives way to 3, so these are only the ones that every such cancel has. *)
NotedBy(set) == {note[2] : note \in {note \in notes : note[1] \in set}} \ cancels

(* A cancel is about a whole page, so it may mark 4 any expired message below one that it calls back. *)
MayBeNoted == {k \in expired : \E m \in cancels : Stream(k) = Stream(m) /\ k < m}

HeedCancel(m) ==
    /\ m \in cancels \ void /\ UNCHANGED spent
    /\ Settle(come, void \cup {m}, IF Bug = "expiry_unheeded" THEN {} ELSE NotedBy({m}))

HeedExpiry(m) == m \in MayBeNoted \ passed /\ Settle(come, void, {m}) /\ UNCHANGED spent

GiveUp(m) == m \in come \ passed /\ Spend("timeout") /\ Settle(come, void, {m})

(* The recipient does not go by what programs have taken. One that was called back since still counts. *)
Ahead(m) == {pair[2] : pair \in {pair \in behind : pair[1] = m}}

IsLate(m) ==
    \E k \in Ahead(m) :
        CASE Bug = "never_late" -> FALSE
          [] Bug = "late_by_number" -> Number(m) < Number(k)
          [] Bug = "late_by_stamp" -> Stamp(m) < Stamp(k)
          [] OTHER -> Earlier(m, k)

HandOut ==
    LET m == Head(queue)
    IN  /\ queue # <<>> /\ queue' = Tail(queue) /\ behind' = {pair \in behind : pair[1] # m}
        /\ handed' = Append(handed, <<m, IsLate(m), \E k \in Ahead(m) : k > m>>)
        /\ AtRecipient /\ UNCHANGED <<come, void, passed, shown, spent>>

-----------------------------------------------------------------------------
Init ==
    /\ letters = <<>> /\ stream = 1 /\ called = {} /\ cancels = {} /\ come = {} /\ void = {} /\ passed = {}
    /\ expired = {} /\ notes = {} /\ queue = <<>> /\ shown = {} /\ behind = {}
    /\ handed = <<>> /\ spent = <<>> /\ last = <<"Init">>

Next ==
    \/ \E kind \in {"plain", "urgent", "replace"}, follows \in Predecessors :
        Write(kind, follows) /\ Log(<<"WriteLetter", Len(letters'), kind, follows>>)
    \/ \E fault \in {"restart", "wipe"} : NewStream(fault) /\ Log(<<"NewStream", fault>>)
    \/ \E m \in Written :
        \/ CallBack(m) /\ Log(<<"CallBack", m>>)
        \/ Expire(m) /\ Log(<<"ExpireLetter", m>>)
        \/ Come(m) /\ Log(<<"Come", m>>)
        \/ HeedCancel(m) /\ Log(<<"HeedCancel", m>>)
        \/ HeedExpiry(m) /\ Log(<<"HeedExpiry", m>>)
        \/ GiveUp(m) /\ Log(<<"StopWaiting", m>>)
    \/ HandOut /\ Log(<<"HandOut">> \o handed'[Len(handed')])

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
(* The messages that were written after the i-th to be handed out, and handed out ahead of it. *)
Overtakers(i) == {m \in {handed[j][1] : j \in 1..(i - 1)} : m > handed[i][1]}

(* What was overtaken says so. What says so was behind a later one, which a program could have got first. *)
LateIsSaid == \A i \in DOMAIN handed : (Overtakers(i) # {} => handed[i][2]) /\ handed[i][2] = handed[i][3]

(* Unless a wait ran out, only urgent mail overtakes what its sender still stands by. *)
InOrderUnless(Excused(_)) ==
    \/ \E i \in DOMAIN spent : spent[i] = "timeout"
    \/ \A i \in DOMAIN handed : \A m \in Overtakers(i) :
        IsUrgent(m) \/ handed[i][1] \in called \/ Excused(handed[i][1])

(* A cancel names no predecessor, so nothing waits past it for a message of another stream. *)
BeforeAGap(k) == \E gap \in void \ come : k < gap /\ Stream(k) # Stream(gap)

(* Nor does an expired message, which ends the wait for it. *)
BeforeAnExpiry(k) == \E gone \in MayBeNoted \cap passed : k < gone

InOrder == InOrderUnless(LAMBDA k : BeforeAGap(k) \/ BeforeAnExpiry(k))

(* Once all has come that ever will, nothing needs a wait to run out. *)
NothingWaitsInVain == Written \subseteq come \cup void \cup NotedBy(void) => come \subseteq passed

(* False, as docs/receipts.md says. *)
InOrderAcrossGaps == []InOrderUnless(BeforeAnExpiry)
=============================================================================
