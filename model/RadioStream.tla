----------------------------- MODULE RadioStream -----------------------------
(* One stream of docs/radio-format.md: a direction of a session if it has  *)
(* one listener, or a broadcast. Its numbers wrap after a few steps.       *)
(*                                                                         *)
(* The data of a chunk is its true number. Packet numbers would grow for   *)
(* ever, so each is kept as its distance from the lowest that its receiver *)
(* has not used up. The channel is that of RadioSession.tla. A forger has  *)
(* the keys, and so stands for a member that listens to a broadcast.       *)
EXTENDS Integers, Sequences, Journal

CONSTANTS
    Listener,
    Chunks,   \* how many there are to send
    Ahead,    \* 8 in a session, and 63 in a broadcast
    Indexes,  \* 256: the modulus of `index` and `next`
    Numbers,  \* 256: that of a packet's number
    Askings,  \* 10
    Faults,   \* which of "loss", "replay" and "forge" can happen
    Budget,   \* how many of them do
    Bug

VARIABLES
    sent,      \* the first chunk not yet sent
    outlet,    \* what the sender knows of each listener
    inlet,     \* what each listener has
    down, up,  \* the distance of the next packet to each listener, and from it
    tape,
    spent

vars == <<sent, outlet, inlet, down, up, tape, spent>>
View == vars

Forged == -1
Live == {l \in Listener : outlet[l].state = "live"}
Spend(fault) == fault \in Faults /\ spent < Budget /\ spent' = spent + 1

(* The receiver reads the distance modulo Numbers. The packet opens only if that is its true distance. *)
Opens(distance) == distance % Numbers = distance \/ (Bug = "old_numbers_open" /\ distance < 0)

(* The distances of the next packet and of those on the tape, once the one at `distance` has opened. *)
Past(other, distance) == IF distance < 0 THEN other ELSE IF other - distance - 1 < -Numbers THEN -Numbers ELSE other - distance - 1
Missed(distance) == IF distance < Numbers THEN distance + 1 ELSE Numbers

-----------------------------------------------------------------------------
RECURSIVE Drain(_)
Drain(i) ==
    IF i.next \notin DOMAIN i.early THEN i
    ELSE Drain([i EXCEPT !.next = @ + 1, !.got = Append(@, i.early[i.next]),
                         !.early = [k \in DOMAIN @ \ {i.next} |-> @[k]]])

TakeChunk(i, index, data) ==
    LET ahead == (index - i.next) % Indexes IN
    Drain([i EXCEPT !.due = TRUE, !.early = IF ahead <= Ahead THEN @ @@ (i.next + ahead :> data) ELSE @])

TakeAck(o, next) ==
    LET acked == o.acked + ((next - o.acked) % Indexes) IN
    IF acked > o.acked /\ acked <= sent THEN [o EXCEPT !.acked = acked, !.askings = IF Bug = "askings_add_up" THEN @ ELSE 0]
    ELSE IF Bug = "any_ack_will_do" THEN [o EXCEPT !.askings = 0] ELSE o

(* A packet on the tape, with its distance at the one listener that it concerns. *)
Taped(kind, l, distance, value) == [kind |-> kind, l |-> l, distance |-> distance, value |-> value]
Shifted(packets, kind, opened) ==
    {IF p.kind = kind /\ p.l \in DOMAIN opened THEN [p EXCEPT !.distance = Past(@, opened[p.l])] ELSE p : p \in packets}

-----------------------------------------------------------------------------
(* A key's item is queued for l, and l has it. Its stream begins with the first chunk not yet sent. *)
Join(l) ==
    /\ outlet[l].state = "new"
    /\ outlet' = [outlet EXCEPT ![l] = [state |-> "live", acked |-> sent, askings |-> 0]]
    /\ inlet' = [inlet EXCEPT ![l].next = sent, ![l].start = sent]
    /\ UNCHANGED <<sent, down, up, tape, spent>> /\ Log(<<"Listen", l>>)

InWindow(k) ==
    /\ k <= sent /\ k < Chunks /\ Live # {}
    /\ \A l \in Live : k <= outlet[l].acked + Ahead + (IF Bug = "send_too_far" THEN 1 ELSE 0)

(* Somebody may still lack it, and a resend waits for the replies. *)
IsTimely(k) == (\E l \in Live : k >= outlet[l].acked) /\ (k < sent => \A l \in Live : ~inlet[l].due)

DownAfter(opened) == [l \in Listener |-> IF l \in DOMAIN opened \/ l \notin Live THEN 0 ELSE Missed(down[l])]

(* It counts as an asking for each listener whose first lacking chunk it is. *)
SendChunk(k, hearers, taped) ==
    LET opened == [l \in {h \in hearers : Opens(down[h])} |-> down[l]]
        asked == {l \in Live : outlet[l].acked = k}
    IN /\ InWindow(k) /\ \A l \in asked : outlet[l].askings < Askings
       /\ sent' = IF k = sent THEN sent + 1 ELSE sent
       /\ outlet' = [l \in Listener |-> IF l \in asked THEN [outlet[l] EXCEPT !.askings = @ + 1] ELSE outlet[l]]
       /\ inlet' = [l \in Listener |-> IF l \in DOMAIN opened THEN TakeChunk(inlet[l], k % Indexes, k) ELSE inlet[l]]
       /\ down' = DownAfter(opened)
       /\ tape' = Shifted(tape \cup {Taped("chunk", l, down[l], k) : l \in taped}, "chunk", opened)
       /\ UNCHANGED up

SendAck(l, heard, taped) ==
    LET next == inlet[l].next % Indexes
        opened == [h \in {l} \cap (IF heard /\ Opens(up[l]) THEN Listener ELSE {}) |-> up[l]]
    IN /\ l \in Live
       /\ inlet' = [inlet EXCEPT ![l].due = FALSE]
       /\ outlet' = IF l \in DOMAIN opened THEN [outlet EXCEPT ![l] = TakeAck(@, next)] ELSE outlet
       /\ up' = [up EXCEPT ![l] = IF l \in DOMAIN opened THEN 0 ELSE Missed(@)]
       /\ tape' = Shifted(tape \cup (IF taped THEN {Taped("ack", l, up[l], next)} ELSE {}), "ack", opened)
       /\ UNCHANGED <<sent, down>>

(* A packet that its sender is not sending now: from the tape, or forged. *)
Arrive(p, data) ==
    /\ p.l \in Live /\ Opens(p.distance) /\ UNCHANGED sent
    /\ tape' = Shifted(tape \ {p}, p.kind, p.l :> p.distance)
    /\ IF p.kind = "chunk"
       THEN /\ inlet' = [inlet EXCEPT ![p.l] = TakeChunk(@, p.value % Indexes, data)]
            /\ down' = [down EXCEPT ![p.l] = Past(@, p.distance)] /\ UNCHANGED <<outlet, up>>
       ELSE /\ outlet' = [outlet EXCEPT ![p.l] = TakeAck(@, p.value)]
            /\ up' = [up EXCEPT ![p.l] = Past(@, p.distance)] /\ UNCHANGED <<inlet, down>>

Drop(l) ==
    /\ l \in Live /\ outlet[l].askings = Askings
    /\ outlet' = [outlet EXCEPT ![l].state = "ended"]
    /\ UNCHANGED <<sent, inlet, down, up, tape, spent>> /\ Log(<<"DropListener", l>>)

End(l) == ~inlet[l].due /\ Drop(l)
Chunk(k) == IsTimely(k) /\ SendChunk(k, Live, {}) /\ UNCHANGED spent /\ Log(<<"SendChunk", k, Live>>)
Ack(l) == inlet[l].due /\ SendAck(l, TRUE, FALSE) /\ UNCHANGED spent /\ Log(<<"AckChunk", l, inlet[l].next, TRUE>>)

Fault ==
    \/ \E k \in 0..sent, hearers \in SUBSET Live : IsTimely(k) /\
        \/ Spend("loss") /\ hearers # Live /\ SendChunk(k, hearers, {}) /\ Log(<<"SendChunk", k, hearers>>)
        \/ Spend("replay") /\ \E l \in Live : SendChunk(k, hearers, {l}) /\ Log(<<"TapeChunk", k, hearers>>)
    \/ \E l \in Live :
        \/ inlet[l].due /\ Spend("loss") /\ SendAck(l, FALSE, FALSE) /\ Log(<<"AckChunk", l, inlet[l].next, FALSE>>)
        \/ inlet[l].due /\ Spend("replay") /\ \E heard \in BOOLEAN : SendAck(l, heard, TRUE) /\ Log(<<"TapeAck", l, inlet[l].next, heard>>)
        \/ Spend("forge") /\ \E kind \in {"chunk", "ack"}, distance \in {0, Numbers - 1}, value \in 0..(Indexes - 1) :
            Arrive(Taped(kind, l, distance, value), Forged) /\ Log(<<"ForgeInStream", l, kind, value>>)

Init ==
    /\ sent = 0 /\ tape = {} /\ spent = 0 /\ last = <<"Init">>
    /\ outlet = [l \in Listener |-> [state |-> "new", acked |-> 0, askings |-> 0]]
    /\ inlet = [l \in Listener |-> [start |-> 0, next |-> 0, early |-> <<>>, got |-> <<>>, due |-> FALSE]]
    /\ down = [l \in Listener |-> 0] /\ up = down

Next ==
    \/ \E k \in 0..sent : Chunk(k)
    \/ \E l \in Listener : Join(l) \/ Ack(l) \/ End(l)
    \/ \E p \in tape : Arrive(p, p.value) /\ UNCHANGED spent /\ Log(<<"PlayInStream", p.l, p.kind, p.value>>)
    \/ spent < Budget /\ Fault

Spec == Init /\ [][Next]_<<vars, last>>

(* The sender goes on with the first chunk that anyone lacks. *)
SendFirst == \E l \in Live : (\A m \in Live : outlet[l].acked <= outlet[m].acked) /\ Chunk(outlet[l].acked)

LiveSpec == Spec /\ SF_vars(SendFirst) /\ \A l \in Listener : WF_vars(Ack(l)) /\ SF_vars(End(l))

-----------------------------------------------------------------------------
(* Each listener has had its chunks once and in order, and has every one that counts as acked. *)
StreamIsWhole ==
    /\ \A l \in Listener : \A n \in DOMAIN inlet[l].got : inlet[l].got[n] = inlet[l].start + n - 1
    /\ \A l \in Live : outlet[l].acked <= inlet[l].next

(* False with a forger: see "What the radio cannot promise" in README.md. *)
AlwaysWhole == []StreamIsWhole

(* With StreamIsWhole: what is sent arrives, or the session ends. With a forger: no listener holds up the rest. *)
AckedOrEnded == <>[](\A l \in Live : outlet[l].acked = Chunks)

(* So AckedOrEnded does not hold merely because sessions end. *)
OutlastsFewFaults == spent < Askings /\ spent < Numbers => \A l \in Listener : outlet[l].state # "ended"

(* False, so that AckedOrEnded is not true for want of a fair run. *)
NoFairStream == <>[](sent < Chunks)
=============================================================================
