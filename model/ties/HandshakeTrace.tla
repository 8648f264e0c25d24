--------------------------- MODULE HandshakeTrace ---------------------------
(* Code to model: takes the actions of Handshake through runs that         *)
(* tests/ties/handshake.py records from two real sealers and their gates.  *)
(* The thief runs real Noise with the keys that it has, so a session that  *)
(* it gets must be one whose key the model says that it knows.             *)
(*                                                                         *)
(* The code also ends what has timed out or been replaced, so it may hold  *)
(* less than the model. Resends of an Open are lost. The thief uses no     *)
(* other's ephemeral key, and never leaves. No run can show that a key     *)
(* would stay secret after a later theft.                                  *)
EXTENDS Handshake, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars
Side(t) == [e |-> t[1], s |-> t[2], record |-> [name |-> t[3][1], link |-> t[3][2], signed |-> t[3][3]]]
WithKey(handshakes, e) == {h \in handshakes : h.own.e = e}

Explains(e) ==
    CASE e[1] = "Knock" -> IF Inside THEN Same ELSE Knock(e[2])
      [] e[1] = "Answer" ->
            IF Inside THEN Same ELSE Answer(e[2]) /\ net' = net \cup {Greeting("Answer", Other(e[2]), e[3], Unknown)}
      [] e[1] = "Open" -> Open(e[2], e[3])
      [] e[1] = "Accept" -> Side(e[3]) \in Opens(e[2]) /\ Accept(e[2], Side(e[3]))
      [] e[1] = "Finish" ->
            Side(e[4]) \in Replies(e[2]) /\ \E h \in WithKey(Begun(e[2], "caller"), e[3]) : Finish(h, Side(e[4]))
      [] e[1] = "Confirm" -> \E h \in WithKey(Begun(e[2], "called"), e[3]) : Confirm(h)
      \* A greeting was dropped as `removed`, `foreign` or `anonymous`.
      [] e[1] = "Refuse" -> ~Admits(heard[e[2]], Side(e[3])) /\ Same
      [] e[1] = "Hear" -> Hear(e[2], e[3])
      [] e[1] = "Pause" -> Pause
      \* Its sessions, each with the name that it has proved, and its Accepts that await a first record.
      [] e[1] = "Holds" ->
            /\ e[3] \subseteq {<<h.own.e, h.peer.record.name>> : h \in {k \in Live : k.at = e[2]}}
            /\ e[4] \subseteq {h.own.e : h \in Begun(e[2], "called")}
            /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ UNCHANGED last /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
