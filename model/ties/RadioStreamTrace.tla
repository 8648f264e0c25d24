-------------------------- MODULE RadioStreamTrace --------------------------
(* Code to model: takes the steps of RadioStream, with the true windows    *)
(* and moduli, through runs that tests/ties/radio_stream.py records from   *)
(* whole radio links. After each packet both ends must be as in the model. *)
(*                                                                         *)
(* The links keep their own time. So they may resend before an ack is due, *)
(* and ack unasked, which the model's searches leave out: `IsTimely` and   *)
(* `due` are not demanded here. A session counts silences and not askings, *)
(* so its end is left out. A listener joins while nothing is under way.    *)
EXTENDS RadioStream, Recorded

VARIABLE seen  \* how many chunks each listener had handed over at the last look

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED <<vars, last>>
Honest(step) == step /\ UNCHANGED <<spent, last>>

(* A packet of the sender's with no chunk only uses up its number. *)
NoChunk(hearers) ==
    LET opened == [l \in {h \in hearers : Opens(down[h])} |-> down[l]]
    IN  /\ down' = DownAfter(opened) /\ tape' = Shifted(tape, "chunk", opened)
        /\ UNCHANGED <<sent, outlet, inlet, up>>

(* It has handed over `new` since the last look. A session has no count of askings. *)
Agrees(l, next, early, new, acked, askings) ==
    LET i == inlet[l] IN
    /\ i.next = next /\ {<<k, i.early[k]>> : k \in DOMAIN i.early} = early
    /\ new = SubSeq(i.got, seen[l] + 1, Len(i.got))
    /\ outlet[l].acked = acked /\ askings \in {-1, outlet[l].askings}

Explains(e) ==
    CASE e[1] = "Join" -> Join(e[2])
      [] e[1] = "Chunk" -> e[3] = e[2] % Indexes /\ Honest(SendChunk(e[2], e[4], e[5]))
      [] e[1] = "NoChunk" -> Honest(NoChunk(e[2]))
      [] e[1] = "Ack" -> e[3] = inlet[e[2]].next % Indexes /\ Honest(SendAck(e[2], e[4], e[5]))
      [] e[1] = "Play" ->
            LET p == Taped(e[2], e[3], IF e[4] < -Numbers THEN -Numbers ELSE e[4], e[5])
            IN  p \in tape /\ IF Opens(p.distance) THEN Honest(Arrive(p, p.value)) ELSE Same
      [] e[1] = "Forge" -> Spend("forge") /\ Arrive(Taped(e[2], e[3], e[4], e[5]), Forged) /\ UNCHANGED last
      [] e[1] = "Drop" -> Drop(e[2])
      [] e[1] = "Holds" -> (\A t \in e[2] : Agrees(t[1], t[2], t[3], t[4], t[5], t[6])) = TRUE /\ Same

WholeUnlessForged == spent = 0 => StreamIsWhole

TraceInit == Init /\ RunBegins /\ seen = [l \in Listener |-> 0]

TraceNext ==
    /\ RunGoesOn /\ Explains(NextEvent)
    /\ seen' = IF NextEvent[1] = "Holds" THEN [l \in Listener |-> Len(inlet[l].got)] ELSE seen
    /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, seen, run, done>>
=============================================================================
