-------------------------- MODULE RadioKeysTrace --------------------------
(* tests/ties/radio_keys.py puts three whole radio links through steps.    *)
(* "a" is a real node with mail. "m" seals real packets with the keys that *)
(* it has been given. Where the model allows a step it takes it, and       *)
(* elsewhere nothing may change. After each, the sessions, the keys and    *)
(* the release must be the model's.                                        *)
(*                                                                         *)
(* Nothing is lost, and a session ends at both ends at once. "m" never     *)
(* gives a node that node's own key, for which it would draw a new one.    *)
(* "b" gets the mail only from "a", and its acks are the script's.         *)
EXTENDS RadioKeys, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars
IfAllowed(action) == IF ENABLED action THEN action ELSE Same
KeysOfM == loot \cup {BroadcastKey("m")} \cup {SessionKey("m", p) : p \in Peers("m")}

Explains(e) ==
    CASE e[1] = "Meet" -> IfAllowed(Meet(e[2], e[3]))
      [] e[1] = "Part" -> IfAllowed(Part(e[2], e[3]))
      [] e[1] = "Learn" -> IfAllowed(Learn(e[2]))
      [] e[1] = "GiveKey" -> GiveKey(e[2], e[3]) /\ IF e[3] = "m" THEN e[4] \in loot' ELSE holds'[e[3]][e[2]] = e[4]
      [] e[1] = "Broadcast" -> e[3] = BroadcastKey(e[2]) /\ Broadcast(e[2])
      [] e[1] = "Offer" -> Offer("a", e[2]) /\ stored' = e[3]
      [] e[1] = "Ack" -> (IF e[2] = "m" THEN e[4] \in KeysOfM ELSE stored) /\ IfAllowed(HearAck(e[2], e[3], e[4]))
      [] e[1] = "Holds" ->
            release = None /\ live = e[2] /\ e[3] = [n \in Node |-> BroadcastKey(n)] /\ holds = e[4] /\ Same
      [] e[1] = "Released" -> release # None /\ release[3] = e[2] /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ UNCHANGED last /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
